"""From token ids to examples, each of which is some inputs and a target."""
