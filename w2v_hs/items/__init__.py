"""Item models: sequences from event logs and graphs, their recipe, and recommending what follows."""
