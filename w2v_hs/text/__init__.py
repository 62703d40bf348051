"""From text to token ids: sources, scanning, counting, phrases, the spool and the encoder."""
