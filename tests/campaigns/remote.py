"""A campaign, reached over HTTP."""

import httpx


class Remote:
    def __init__(self, client: httpx.Client, new: dict) -> None:
        self.client, self.new, self.path = client, new, f"/v1/campaigns/{new['id']}"

    @classmethod
    def start(cls, client: httpx.Client, request: dict) -> "Remote":
        response = client.post("/v1/campaigns", json=request)
        assert response.status_code == 201, response.text
        return cls(client, response.json())

    def call(self, method, path, body=None, token=None) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token or self.new['token']}"}
        return self.client.request(method, self.path + path, json=body, headers=headers)

    def post(self, path, body) -> httpx.Response:
        return self.call("POST", path, body)

    def status(self) -> dict:
        return self.call("GET", "").raise_for_status().json()

    def serve(self, reward) -> None:
        served = self.post("/recommendations", {}).raise_for_status().json()
        rewards = {name: reward(name) for name in served["action"]}
        body = {"event_id": served["event_id"], "rewards": rewards}
        self.post("/rewards", body).raise_for_status()

    def finish(self, reward=lambda name: 1) -> dict:
        while not (status := self.status())["finished"]:
            self.serve(reward)
        return status
