"""What a result warns of."""


def codes(result):
    return {warning.code for warning in result.warnings}
