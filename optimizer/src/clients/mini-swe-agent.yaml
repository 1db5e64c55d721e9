# mini-swe-agent stops at a model whose price it does not know, unless told not to.
model:
  cost_tracking: ignore_errors
  model_kwargs: {api_base: "@ORIGIN@/v1"}
