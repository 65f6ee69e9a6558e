"""Games whose states cannot be listed: scorecard policies, and bounds on what replies concede."""
