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


def with_items_apart(state: State) -> State:
    """In version 2, a model of items held their encodings, and its scorer of pairs one level down."""
    if state.settings["scorer"]["kind"] != "items":
        return state
    items = state.part("scorer")
    pairs = items.part("scorer")
    scorer = State(pairs.settings | {"kind": "pairs"}, pairs.arrays | {"effect_keys": items.arrays["effect_keys"]})
    return state.with_part("candidate_encoding", items).with_part("scorer", scorer)


def _to_version_3(state: State) -> State:
    """Version 2 had no price for new items, and no spec: what it knew of its log was in two other places."""
    rule = state.settings["rule"]
    rule = rule | {"prices": [[*prices, 0.0] for prices in rule.get("prices", ())]}
    certificate = state.settings["certificate"]
    spec = state.settings.get("offer_columns", {}) | {
        "reward": certificate.get("reward_name"),
        "reward_range": certificate.get("gross_reward_range") or certificate["reward_range"],
        "lower_is_better": certificate["lower_is_better"],
    }
    return with_items_apart(State(state.settings | {"rule": rule, "spec": spec}, state.arrays))


FORMAT = Format("banditcert-policy", migrations=[_scorers_by_kind, _to_version_3])
