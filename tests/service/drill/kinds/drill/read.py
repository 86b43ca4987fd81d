from types import SimpleNamespace


def read(sources, options, runner):
    model = sources["model_from"].content["value"].to_numpy() if "model_from" in sources else None
    return SimpleNamespace(seconds=options.seconds, model=model)
