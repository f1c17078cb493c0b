class BundlingError(Exception):
    """The installation would not run elsewhere, or would lack a licence."""
