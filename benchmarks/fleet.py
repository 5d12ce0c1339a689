"""Measures what a fleet gains, and what its link costs. All the ships are simulated.

    python benchmarks/fleet.py WORK [accuracy] [loopback] [lossy] [growth]

WORK keeps simulated surveys and stores. `lossy` needs iproute2 and nftables.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import combinations, islice, product
from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy.sparse.csgraph import shortest_path

from hydrofleet.bundle.loading import Bundle
from hydrofleet.evaluation.metrics import LabelledScores, score
from hydrofleet.evaluation.scoring import multiview_samples
from hydrofleet.fleet.keys import PrivateKey
from hydrofleet.fusion.baselines import average_vote
from hydrofleet.fusion.consensus import one_round
from hydrofleet.fusion.network_outputs import run_networks
from hydrofleet.models.hardware import choose_device
from hydrofleet.runs.features import features_of
from hydrofleet.steps.evaluate import evaluate
from hydrofleet.steps.promote import promote
from hydrofleet.studies.in_process import build_model
from hydrofleet.util.topology import GRAPHS, edges_of, links_of
from hydrofleet_serving.link.envelopes import Envelopes
from hydrofleet_serving.link.messages import Ack, ViewMessage, WindowContext, encode
from learning import SURVEY_SEEDS, job_for, survey

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fleets import Usv, ask_all, evaluated, wait_for_peers, wired, write_fleet

NAMES = "usv-1", "usv-2", "usv-3"
PAPERS_BYTES = 4 * 1_024


def accuracy(work):
    for ratio, seed in product((0.1, 1), SURVEY_SEEDS):
        job = job_for(survey(work, seed), work / f"store-{seed}", f"label_ratio={ratio}")
        print(f"Seed {seed}, {ratio:.0%} of the labels: {gains(job, build_model(job)[1])}")


def gains(job, entry):
    bundle, clips = Bundle.open(job.store.path(entry)), job.data.labelled("test")
    batches = features_of(job, "test").batches(clips)
    outputs = run_networks(bundle.networks(), batches, choose_device(job.recipe))
    samples = multiview_samples(job.data, clips, outputs.vectors(bundle.senders()))
    fuser = bundle.fuser()

    def accuracy_of(participants, fuse=fuser):
        views = samples.views.where(torch.isin(torch.arange(3), torch.tensor(participants)), -1)
        return float((samples.fused(fuse, views).argmax(1) == samples.labels).float().mean())

    def voting(vectors, present):
        return average_vote(vectors[..., : fuser.classes], present)

    alone = [accuracy_of([usv]) for usv in range(3)]
    fleet, vote = accuracy_of([0, 1, 2]), accuracy_of([0, 1, 2], voting)
    pair = min(accuracy_of([a, b]) - max(alone[a], alone[b]) for a, b in combinations(range(3), 2))
    by_usv = zip(outputs.logits, samples.views.T, strict=True)
    wrong = torch.stack([logits[views].argmax(1) != samples.labels for logits, views in by_usv])
    scores = samples.fused(fuser, samples.views).softmax(1).numpy()
    groups = job.data.clips.group[clips[samples.views.amax(1)]]
    labelled = LabelledScores(scores, samples.labels.numpy(), groups, np.zeros(len(groups), bool))
    scored = score(labelled, job.data.classes)
    low, high = scored["intervals"]["accuracy"]
    return (
        f"alone {', '.join(f'{usv:.2%}' for usv in alone)}; vote {vote:.2%}; fleet {fleet:.2%} "
        f"({low:.1%} to {high:.1%}, {scored['groups']} groups), ECE {scored['ece']:.3f}, "
        f"{1 - (1 - fleet) / (1 - max(alone)):.0%} fewer errors than the best; "
        f"the worst pair is {100 * pair:+.1f} points on its better member; "
        f"all three are wrong in {wrong.all(0).float().mean():.1%}"
    )


def served(work):
    """Registers a model. Returns its home, and the test passages with their evaluated scores."""
    seed = SURVEY_SEEDS[0]
    job = job_for(survey(work, seed), work / f"store-{seed}", "label_ratio=0.1")
    bundle = build_model(job)[1]
    promote(job, bundle, evaluate(job, bundle))
    os.environ["OMP_NUM_THREADS"] = "1"  # The USVs share this machine's cores.
    return job.home, evaluated(job.store.path(job.folder))


def first_clips(passages, work):
    for number, files in enumerate(list(passages)[:200]):
        clips = [work / f"clip-{usv}.wav" for usv in NAMES]
        for file, clip in zip(files, clips, strict=True):
            samples, rate = soundfile.read(file)
            soundfile.write(clip, samples[: 5 * rate], rate)
        yield f"clip {number}", clips


def score_all(usvs, passages, title, pause=0):
    gaps, right, complete, seconds = [], [], [], []
    for number, (files, rows) in enumerate(passages.items()):
        time.sleep(pause)
        for windows, took in ask_all(usvs, files, event=f"{title} {number}"):
            seconds.append(took)
            for window, row in zip(windows, rows, strict=True):
                scores = window["scores"]
                gaps.append(max(abs(scores[name] - p) for name, p in row["scores"].items()))
                right.append(max(scores, key=scores.get) == row["label"])
                complete.append(len(window["usvs"]) == 3)
    print(
        f"{title}: {np.mean(right):.2%} of {len(right)} predictions right, "
        f"{np.mean(complete):.2%} with all three USVs, and those within "
        f"{np.max(gaps, where=complete, initial=0):.1e} of evaluation; "
        f"{len(seconds)} requests, median {np.median(seconds):.3f} s, "
        f"slowest {max(seconds):.3f} s"
    )


def loopback(work):
    home, passages = served(work)
    fleet = write_fleet(work / "loopback" / "fleet.yaml")
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        last, *early = usvs = [Usv(stack, fleet, name, home) for name in NAMES]
        wait_for_peers(usvs, 2)
        score_all(usvs, passages, "Loopback")
        times = []
        for event, (clip, *others) in first_clips(passages, work):
            # The other USVs predict first, so that three networks do not queue for two cores.
            waiting = pool.submit(ask_all, early, others, event=event)
            time.sleep(0.15)
            started = time.perf_counter()
            last.ask(clip, event=event)
            assert all(len(windows[0]["usvs"]) == 3 for windows, _ in waiting.result())
            fused = time.perf_counter() - started
            time.sleep(0.05)
            times.append((last.ask(clip)[1], fused))
    alone, fused = 1_000 * np.array(times).T
    print(
        f"One clip alone: median {np.median(alone):.1f} ms. Until all three have the fused "
        f"prediction, fusing adds {np.median(fused - alone):.1f} ms, and "
        f"{np.quantile(fused - alone, 0.95):.1f} ms at the 95th percentile"
    )


def lossy(work):
    home, passages = served(work)
    for graph, pairs in ("line", [(1, 2), (2, 3)]), ("complete", [(1, 2), (2, 3), (1, 3)]):
        fleet = write_fleet(
            work / graph / "fleet.yaml", [f"10.0.0.{n}" for n in (1, 2, 3)], links=graph
        )
        with wired(*pairs) as hosts, ExitStack() as stack:
            usvs = [
                Usv(stack, fleet, name, home, host=host)
                for name, host in zip(NAMES, hosts, strict=True)
            ]
            wait_for_peers(usvs, 2)
            for percent in 0, 30:
                for host in hosts:
                    host.lose(percent)
                sent = wire_bytes(usvs, passages, work, f"{percent}")
                print(f"{graph}, {percent}% lost: {sent:,.0f} bytes a clip from usv-2 to usv-1")
            score_all(usvs, passages, f"{graph}, 30% lost", pause=0.2)


def wire_bytes(usvs, passages, work, run):
    """Counts the bytes sent for each clip, with a clip every five seconds as at sea."""
    clips = 6
    before, started = usvs[1].host.sent_bytes("to1"), time.monotonic()
    for done, (event, files) in enumerate(islice(first_clips(passages, work), clips), 1):
        ask_all(usvs, files, event=f"{event} {run}")
        time.sleep(started + 5 * done - time.monotonic())
    return (usvs[1].host.sent_bytes("to1") - before) / clips


def growth(_):
    """Counts message bytes one way on the busiest link, when every USV records the clip."""
    keys = {name: PrivateKey() for name in "ab"}
    public = {name: key.public for name, key in keys.items()}
    sender, receiver = (Envelopes(key, public, "") for key in keys.values())
    context = WindowContext(event=bytes(16), time=1, point=(1, 1, 1))
    view = ViewMessage(
        request=bytes(8), index=0, windows=1, context=context, vector=bytes(4 * 69), novel=False
    )
    size = 0
    for message in view, Ack(request=bytes(8), index=0):
        size += len(sender.seal(sender.greeted(receiver.greeting()), encode(message)))
    print(f"A view of five classes and its acknowledgement: {size} bytes")
    for graph, usvs in product(GRAPHS, (3, 8, 16, 32, 64)):
        links = links_of(edges_of(graph, usvs), usvs)
        step = one_round(links, 0.5)
        limit, state, rounds = np.linalg.matrix_power(step, 2**24), step, 1
        while np.abs(state - limit).sum(1).max() > 0.01:
            state, rounds = state @ step, rounds + 1
        hops, previous = shortest_path(
            links, directed=False, unweighted=True, return_predecessors=True
        )
        load = np.zeros(links.shape, int)
        for source, node in product(range(usvs), repeat=2):
            while node != source:
                load[previous[source, node], node] += 1
                node = previous[source, node]
        print(
            f"{graph} of {usvs}: consensus to 1% takes {rounds:,} rounds and "
            f"{rounds * PAPERS_BYTES / 1e3:,.0f} kB; the relay {hops.max():.0f} hops and "
            f"{load.max() * size / 1e3:,.1f} kB"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {part.__name__: part for part in (accuracy, loopback, lossy, growth)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
