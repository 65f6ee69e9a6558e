// Drives a plan, a job and a campaign through the generated TypeScript client.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./bicplan.js";

type Schemas = components["schemas"];

const api = createClient<paths>({ baseUrl: process.env.BICPLAN_URL });

async function ok<Data>(call: Promise<{ data?: Data; error?: Schemas["Problem"] }>) {
  const { data, error } = await call;
  if (error) throw new Error(error.detail);
  return data!;
}

function reach({ id, token }: { id: string; token: string }) {
  return { params: { path: { id } }, headers: { Authorization: `Bearer ${token}` } };
}

function atom(name: string, alpha: number, beta: number): Schemas["Atom"] {
  return { name, prior: { kind: "beta", alpha, beta } };
}

const instance: Schemas["Instance"] = {
  atoms: [atom("a", 3, 2), atom("b", 2, 2), atom("c", 2, 3)],
  actions: { kind: "top_k", k: 2 },
};
const plan = await ok(api.POST("/v1/plans", { body: { instance, samples: 10 } }));
assert.equal((await ok(api.POST("/v1/audits", { body: { plan } }))).verdict, "bic");

const campaign = reach(await ok(api.POST("/v1/campaigns", { body: { plan } })));
for (let visit = 0; visit < plan.rounds; visit++) {
  const { event_id, action } = await ok(
    api.POST("/v1/campaigns/{id}/recommendations", { ...campaign, body: { event_id: `${visit}` } }),
  );
  const rewards = Object.fromEntries(action.map((name) => [name, visit % 2]));
  await ok(api.POST("/v1/campaigns/{id}/rewards", { ...campaign, body: { event_id, rewards } }));
}
const status = await ok(api.GET("/v1/campaigns/{id}", campaign));
assert(status.finished && Math.min(...Object.values(status.samples)) >= 10);

// A plan of more than 2^53 rounds is the same plan after JavaScript has held it.
const request: Schemas["PlanRequest"] = {
  instance: { atoms: [atom("a", 60, 20), atom("b", 20, 60)] },
  samples: 100,
  method: "algorithm1",
};
const job = reach(await ok(api.POST("/v1/jobs", { body: { kind: "plan", request } })));
let state = await ok(api.GET("/v1/jobs/{id}", job));
while (!state.expires_at) state = await sleep(100).then(() => ok(api.GET("/v1/jobs/{id}", job)));
const long = state.result as Schemas["Plan"];
assert(long.rounds > Number.MAX_SAFE_INTEGER);
assert.equal((await ok(api.POST("/v1/audits", { body: { plan: long } }))).verdict, "bic");

const refused = await api.POST("/v1/plans", { body: { instance, samples: 0 } });
assert.equal(refused.error?.field, "samples");
console.log("ok: the TypeScript client");
