"""Running a model's windows through the kernel. Training and scoring both go this way."""
