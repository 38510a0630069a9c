"""The loss of each row. Every formula is here, once, and sees only numeric arrays and integer codes."""
