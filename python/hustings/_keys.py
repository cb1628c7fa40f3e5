"""The keywords that make a study, for editors and type checkers. `hustings run --help` says what each means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Union

Texts = Union[str, Iterable[str]]
Levels = Union[float, str, Iterable[Union[float, str, None]]]
# A path, a DataFrame, an array or a dictionary, or a list of them. Those libraries need not be installed.
Files = Any


class Keys(TypedDict, total=False):
    """A list is an axis, and None leaves a key out."""

    name: str | None
    seed: float | str | None
    trials: float | str | None
    confidence: float | str | None
    precision: float | str | None
    precision_of: str | None
    genesis: Files | None
    roster: Files | None
    nodes: Levels | None
    rounds_per_node: Levels | None
    rounds: Levels | None
    protocol: Texts | None
    client: Texts | None
    view_timeout_ms: Levels | None
    max_timeout_ms: Levels | None
    adaptive_timeout: Levels | None
    block_period_ms: Levels | None
    block_period_from: Texts | None
    processing_ms: Levels | None
    max_views: Levels | None
    heartbeat_ms: Levels | None
    behind: Levels | None
    selection: Texts | None
    election: Texts | None
    pool: Levels | None
    quorum: Levels | None
    max_ballots: Levels | None
    retry: Texts | None
    score: Texts | None
    params: Mapping[str, Levels] | None
    distribution: Texts | None
    samples: Files | None
    mean_ms: Levels | None
    sigma_ratio: Levels | None
    shape: Levels | None
    spread: Levels | None
    tick_ms: Levels | None
    correlation: Levels | None
    smoothing: Levels | None
    cooldown: Levels | None
    crashed: Levels | None
    byzantine: Levels | None
    placement: Texts | None
    attack: Texts | None
    outage: Levels | None
    outage_rounds: Levels | None
    outage_ms: Levels | None
    partition_ms: Levels | None
    schedule: Files | None
    rtt_matrix: Files | None
    delay_matrix: Files | None
    link_distribution: Texts | None
    link_samples: Files | None
    link_mean_ms: Levels | None
    link_sigma_ratio: Levels | None
    link_shape: Levels | None
    loss: Levels | None
    resend_ms: Levels | None
    claim_wait_ms: Levels | None
    block_txs: Levels | None
    load_tps: Levels | None
    empty_block_period_ms: Levels | None
    tx_bytes: Levels | None
    execute_ms: Levels | None
    bandwidth_mbps: Levels | None
    sign_ms: Levels | None
    verify_ms: Levels | None
    relay: Levels | None
    signatures: Texts | None
