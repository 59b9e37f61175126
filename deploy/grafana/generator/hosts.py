"""PromQL for the series of a whole node. They carry no Hostname, and get it from their target's gpusleuth_host_info."""

from .gpus import ALL, count

TARGET = "job, instance"
INFO = 'gpusleuth_host_info{hostname=~"$Hostname"}'


def _with_hostname(info: str) -> str:
    return f'label_replace({info}, "Hostname", "$1", "hostname", "(.*)")'


def each(expression: str, by: str = "", info: str = INFO) -> str:
    """One series for each chosen node and each value of the labels, however often the node is scraped."""
    # A target that was renamed has two names for a while, which would fail the join.
    names = f"topk by ({TARGET}) (1, {_with_hostname(info)})"
    return f"max by (Hostname{by and ', ' + by}) (({expression}) * on ({TARGET}) group_left (Hostname) {names})"


def rate(counter: str, by: str = "") -> str:
    return each(f"sum by ({TARGET}{by and ', ' + by}) (rate({counter}[$__rate_interval]))", by)


ANSWERING = f"group by (Hostname) ({_with_hostname(INFO)})"
_FAILING = _with_hostname(f"last_over_time({INFO}[1d]) and on ({TARGET}) up == 0")
SILENT = f"(group by (Hostname) ({_FAILING}) unless {ANSWERING})"
_JUDGED = each("gpusleuth_layer_status")
# The values are those of scales.HEALTH.
HEALTH = f"({_JUDGED} or -1 * {ANSWERING} or 3 * {SILENT})"


def layer_health(layer: str) -> str:
    status = each(f'gpusleuth_layer_status{{layer="{layer}"}}')
    return f"max({status} or -1 * {ANSWERING})"


def findings(*matchers: str) -> str:
    return each(f"gpusleuth_finding{{{', '.join(matchers)}}}", by="id, subject, gpu, code")


def count_findings(*matchers: str) -> str:
    return count(findings(*matchers), among=_JUDGED)


def ranked_findings(matcher: str) -> str:
    """The values are those of scales.SEVERITY."""
    ranks = {"critical": 2, "warning": 1, "info": 0}
    return " or ".join(f"{rank} * " + findings(matcher, f'severity="{name}"') for name, rank in ranks.items())


def _played(kind: str) -> str:
    marks = f'last_over_time(gpusleuth_replay_info{{kind="{kind}"}}[$__range])'
    # A replayed table of readings may name its GPUs' host and have no series of the host itself.
    chosen = " or ".join(f"last_over_time({info}[$__range])" for info in (INFO, ALL.series("gpusleuth_gpu_info")))
    return f"group({marks} and on ({TARGET}) ({chosen}))"


# The values are those of scales.ORIGIN. Graphs show the whole time range, so all of it counts.
ORIGIN = f"2 * {_played('simulated')} or {_played('replay')} or 0 * group({INFO})"
_SIMULATED, _REPLAYED = (each(f'gpusleuth_replay_info{{kind="{kind}"}}') for kind in ("simulated", "replay"))
NODE_ORIGIN = f"2 * {_SIMULATED} or {_REPLAYED} or 0 * {ANSWERING}"
