from collections.abc import Iterable
from functools import partial
from math import prod
from typing import Literal

import numpy as np

from rackemu.codes.decoder import ENTRY_BYTES
from rackemu.codes.mds import MDS, KhatriRao
from rackemu.plan import Plan
from rackemu.schemes.flat import ThresholdScheme
from rackemu.schemes.placement import best_split, chunk_pairs
from rackemu.schemes.space import Bounds, Table, thresholds
from rackemu.schemes.tiling import tiled

_RATES = (0.97, 0.9, 0.8, 0.65, 0.5, 0.3)


class FlatMDS(ThresholdScheme):
    """One systematic MDS code over all the workers. The job is done when any k results have arrived."""

    kind: Literal["mds"] = "mds"

    def build(self, plan: Plan) -> None:
        workers, split = self.placed(plan.cluster), self.chosen_split
        n, k = len(workers), prod(split)
        code = MDS(n, k) if 1 in split else KhatriRao(n, split)
        operands = []
        for side, (data, block) in enumerate(zip(chunk_pairs(plan, split), (plan.a, plan.b))):
            if split[side] == 1:  # every worker shares the operand that is not cut
                parities = np.full(n - k, data[0])
            else:
                call = partial(code.encode_side, side) if isinstance(code, KhatriRao) else code.encode
                parities = plan.encode(block, split[side], n - k, call)
            operands.append(np.append(data, parities))
        plan.notes += self.split_notes(plan.job)
        plan.code_bytes = 3.0 * ENTRY_BYTES * (n - k) * k
        plan.gather(plan.multiply(tiled(plan, workers, split), *operands), split, code.decoder)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        rates = list(_RATES)
        if bounds.lost_racks:
            rates += [bounds.surviving_share, 0.9 * bounds.surviving_share]
        for k in thresholds(bounds.workers, rates):
            yield {"workers": bounds.workers, "split": best_split(bounds.job, k)}
