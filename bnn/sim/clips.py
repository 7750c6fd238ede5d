"""Running whole clips through an event-driven pipeline, and comparing every frame's outputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnn.build.folder import Build
from bnn.build.script import Script
from bnn.pack.schedule import per_sample
from bnn.plan.designs import reply_values
from bnn.sim.check import Outcome, describe, is_whole
from bnn.sim.driver import Options, Simulator


@dataclass(frozen=True)
class ClipRun:
    """`cycles` are the mean for a clip, from its first frame's first beat to its last reply."""

    frames: int
    cycles: float


def check_clips(
    build: Build, clips: np.ndarray, simulator: Simulator, options: Options
) -> tuple[Outcome, ClipRun]:
    """A clip's `values` are the first output's totals, and then the label. The pace is the slower
    of the frames' and the replies', and the latency the longest of a clip's first frame."""
    graph, script, frames = build.graph, Script(build.spec), clips.shape[1]
    script.send_samples(graph, clips)
    trace = simulator.play(build, script, options)
    # Each clip opens with a clearing.
    numbers = np.arange(len(script.expected)).reshape(len(clips), frames + 1)
    pairs = list(zip(trace.replies, script.expected, strict=True))
    wrong = [n for n, (got, expected) in enumerate(pairs) if got != expected]
    values: list[dict[str, np.ndarray] | None] = []
    for clip in numbers[:, 1:].tolist():
        values.append(None)
        if all(is_whole(*pairs[n]) for n in clip):
            name = graph.outputs[0]
            total = np.sum([reply_values(graph, pairs[n][0], build.spec)[name] for n in clip], 0)
            values[-1] = {name: np.r_[total, total.argmax()]}
    started, answered = np.array(trace.started)[numbers], np.array(trace.answered)[numbers]
    whole_clips = answered[:, -1] - started[:, 1] + 1
    # Replies bunch up behind a slow first frame, and frames while the pipeline fills.
    spans = [(times[:, -1] - times[:, 1]).sum() for times in (started, answered)]
    paced = max(spans) if frames > 1 else whole_clips.sum()
    first_mismatch = None
    for n in wrong[:1]:
        clip, frame = divmod(n, frames + 1)
        place = f"frame {frame - 1}" if frame else "the clearing"
        first_mismatch = describe(build, graph, f"{place} of clip {clip}", *pairs[n])
    outcome = Outcome(
        values,
        len({n // (frames + 1) for n in wrong}),
        first_mismatch,
        per_sample(int(paced), len(clips) * max(1, frames - 1)),
        int((answered[:, 1] - started[:, 1]).max()) + 1,
    )
    return outcome, ClipRun(frames, per_sample(int(whole_clips.sum()), len(clips)))
