"""From text to token ids: sources, scanning, counting, phrases and the spool."""
