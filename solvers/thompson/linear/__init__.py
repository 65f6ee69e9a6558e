"""Thompson sampling with linear and logistic rewards: warm starts and audits."""
