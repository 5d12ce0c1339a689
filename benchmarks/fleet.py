"""What a fleet gains, and what its link costs. All the ships are simulated.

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
    hearing = run_networks(
        bundle.networks(), features_of(job, "test").batches(clips), choose_device(job.recipe)
    )
    moments, fuser = (
        multiview_samples(job.data, clips, hearing.vectors(bundle.senders())),
        bundle.fuser(),
    )

    def right(party, fuse=fuser):
        views = moments.views.where(torch.isin(torch.arange(3), torch.tensor(party)), -1)
        return float((moments.fused(fuse, views).argmax(1) == moments.labels).float().mean())

    alone, fleet = [right([usv]) for usv in range(3)], right([0, 1, 2])
    vote = right([0, 1, 2], lambda own, present: average_vote(own[..., : fuser.classes], present))
    pair = min(right(own) - max(alone[usv] for usv in own) for own in combinations(range(3), 2))
    each = zip(hearing.logits, moments.views.T, strict=True)
    wrong = torch.stack([own[heard].argmax(1) != moments.labels for own, heard in each])
    scores = moments.fused(fuser, moments.views).softmax(1).numpy()
    groups = job.data.clips.group[clips[moments.views.amax(1)]]
    answers = LabelledScores(scores, moments.labels.numpy(), groups, np.zeros(len(groups), bool))
    scored = score(answers, job.data.classes)
    low, high = scored["intervals"]["accuracy"]
    return (
        f"alone {', '.join(f'{own:.2%}' for own in alone)}; vote {vote:.2%}; fleet {fleet:.2%} "
        f"({low:.1%} to {high:.1%}, {scored['groups']} groups), ECE {scored['ece']:.3f}, "
        f"{1 - (1 - fleet) / (1 - max(alone)):.0%} fewer errors than the best; "
        f"the worst pair is {100 * pair:+.1f} points on its better member; "
        f"all three are wrong in {wrong.all(0).float().mean():.1%}"
    )


def served(work):
    """A registered model's store, and the test passages with the scores of evaluation."""
    seed = SURVEY_SEEDS[0]
    job = job_for(survey(work, seed), work / f"store-{seed}", "label_ratio=0.1")
    bundle = build_model(job)[1]
    promote(job, bundle, evaluate(job, bundle))
    os.environ["OMP_NUM_THREADS"] = "1"  # for the USVs, which share this machine's cores
    return job.home, evaluated(job.store.path(job.folder))


def first_clips(passages, work):
    for number, files in enumerate(list(passages)[:200]):
        clips = [work / f"clip-{usv}.wav" for usv in NAMES]
        for file, clip in zip(files, clips, strict=True):
            samples, rate = soundfile.read(file)
            soundfile.write(clip, samples[: 5 * rate], rate)
        yield f"clip {number}", clips


def score_all(usvs, passages, title, pause=0):
    gaps, right, whole, seconds = [], [], [], []
    for number, (files, rows) in enumerate(passages.items()):
        time.sleep(pause)
        for windows, took in ask_all(usvs, files, event=f"{title} {number}"):
            seconds.append(took)
            for window, row in zip(windows, rows, strict=True):
                scores = window["scores"]
                gaps.append(max(abs(scores[name] - own) for name, own in row["scores"].items()))
                right.append(max(scores, key=scores.get) == row["label"])
                whole.append(len(window["usvs"]) == 3)
    print(
        f"{title}: {np.mean(right):.2%} of {len(right)} answers right, {np.mean(whole):.2%} with "
        f"all three USVs, and those within {np.max(gaps, where=whole, initial=0):.1e} of "
        f"evaluation; {len(seconds)} requests, median {np.median(seconds):.3f} s, "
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
            # The others are done listening, so that three networks do not queue for two cores.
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
        f"answer, fusing adds {np.median(fused - alone):.1f} ms, and "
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
                Usv(stack, fleet, name, home, host=own)
                for name, own in zip(NAMES, hosts, strict=True)
            ]
            wait_for_peers(usvs, 2)
            for percent in 0, 30:
                for host in hosts:
                    host.lose(percent)
                sent = wire_bytes(usvs, passages, work, f"{percent}")
                print(f"{graph}, {percent}% lost: {sent:,.0f} bytes a clip from usv-2 to usv-1")
            score_all(usvs, passages, f"{graph}, 30% lost", pause=0.2)


def wire_bytes(usvs, passages, work, run):
    """All that leaves the interface, with a clip every five seconds as at sea."""
    before, started, clips = usvs[1].host.sent_bytes("to1"), time.monotonic(), 6
    for done, (event, files) in enumerate(islice(first_clips(passages, work), clips), 1):
        ask_all(usvs, files, event=f"{event} {run}")
        time.sleep(started + 5 * done - time.monotonic())
    return (usvs[1].host.sent_bytes("to1") - before) / clips


def growth(_):
    """Every USV hears the clip. Bytes are those of messages, one way on the busiest link."""
    keys = {name: PrivateKey() for name in "ab"}
    ours, theirs = (
        Envelopes(own, {n: k.public for n, k in keys.items()}, "") for own in keys.values()
    )
    moment = WindowContext(event=bytes(16), time=1, point=(1, 1, 1))
    report = ViewMessage(
        request=bytes(8), index=0, windows=1, moment=moment, vector=bytes(4 * 69), novel=False
    )
    messages = report, Ack(request=bytes(8), index=0)
    size = sum(len(ours.seal(ours.greeted(theirs.greeting()), encode(own))) for own in messages)
    print(f"A report of five classes and its acknowledgement: {size} bytes")
    for graph, usvs in product(GRAPHS, (3, 8, 16, 32, 64)):
        links = links_of(edges_of(graph, usvs), usvs)
        step = one_round(links, 0.5)
        limit, state, rounds = np.linalg.matrix_power(step, 2**24), step, 1
        while np.abs(state - limit).sum(1).max() > 0.01:
            state, rounds = state @ step, rounds + 1
        hops, before = shortest_path(
            links, directed=False, unweighted=True, return_predecessors=True
        )
        load = np.zeros(links.shape, int)
        for source, at in product(range(usvs), repeat=2):
            while at != source:
                load[before[source, at], at] += 1
                at = before[source, at]
        print(
            f"{graph} of {usvs}: consensus to 1% takes {rounds:,} rounds and "
            f"{rounds * PAPERS_BYTES / 1e3:,.0f} kB; the relay {hops.max():.0f} hops and "
            f"{load.max() * size / 1e3:,.1f} kB"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {own.__name__: own for own in (accuracy, loopback, lossy, growth)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
