"""The saved policy's format, and the steps that bring each earlier version up to the next."""

from banditcert.core.storage import Format, State


def _scorers_by_kind(state: State) -> State:
    """Version 1 knew one model: a linear one, on the features or on their kernel with some landmarks."""
    old, arrays = state
    if old["kernel"]:
        landmarks = {"landmarks": arrays["landmarks"], "weights": arrays["mean"]}
        scorer = State({"kind": "kernel", "kernel": old["kernel"]}, landmarks)
    else:
        scorer = State({"kind": "linear", "unit_length": old["unit_length"]}, {"weights": arrays["mean"]})
    encoding = State({"features": old["features"], "intercept": old["intercept"]}, {"scaling": arrays["scaling"]})
    settings = {name: old[name] for name in ("actions", "certificate", "fingerprint")}
    settings["rule"] = {name: old[name] for name in ("family", "sigma", "floor")}
    return State(settings, {}).with_part("scorer", scorer).with_part("encoding", encoding)


FORMAT = Format("banditcert-policy", migrations=[_scorers_by_kind])
