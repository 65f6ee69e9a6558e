"""The mathematics. An instance goes one way: model, game, schedule, then Thompson sampling."""
