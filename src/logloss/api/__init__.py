"""The public functions, which put the layers below together."""
