"""From the parents' reads to a model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tremula.errors import InputError
from tremula.notes import note
from tremula.reads.origin import scores
from tremula.reads.origin.collation import FOLDS, Collated, Fragments, collated, shuffled
from tremula.reads.origin.evaluation import BY_SCORE, FILTERED, assess
from tremula.reads.origin.features import describer, feature_matrix
from tremula.reads.origin.forest import Forest, new_forest
from tremula.reads.origin.genotypes import Genotyper, SiteTable
from tremula.reads.origin.library import Library
from tremula.reads.origin.model import Model
from tremula.reads.origin.options import CONFIDENCE, Training
from tremula.reads.origin.pileup import pile_up
from tremula.reads.origin.sites import Sites, by_fold
from tremula.stats.kernel import Array

_FEWEST_READS = 50
_POOR = 0.7  # the paper's two mouse strains reached 0.57, and its species 0.8 to 0.95


def train(parent1: Sequence[str | Path], parent2: Sequence[str | Path], **options: Any) -> Model:
    """Learn to tell two parents' reads apart.

    Parameters
    ----------
    parent1, parent2
        Each parent's reads, aligned to parent 1's reference and to parent 2's.
    **options
        See `tremula.reads.origin.options.Training`.
    """
    chosen = Training(**options)
    parents = [Library(bams, chosen.threads) for bams in (parent1, parent2)]
    check_parents(parents)
    record = {"options": asdict(chosen), "paired": parents[0].paired, "sizes": [p.sizes for p in parents]}
    del record["options"]["threads"]  # type: ignore[attr-defined]
    references = [
        one._replace(landmarks=np.union1d(one.landmarks, two.landmarks))
        for one, two in zip(parents[0].fingerprints, parents[1].fingerprints, strict=True)
    ]
    model = Model(Sites(), chosen.confidence or CONFIDENCE[chosen.method], references, record=record)
    model = (_grow_forest if chosen.method == "forest" else _learn_sites)(model, parents, chosen)
    warn_if_poor(model.held_out, chosen.method)
    return model


def check_parents(parents: Sequence[Library]) -> None:
    for one, two in zip(parents[0].files, parents[1].files, strict=True):
        if one.path.samefile(two.path):
            raise InputError(f"{one.path} is given for both parents. Each needs its own reads.")
    parents[1].check_references(parents[0].fingerprints, "--parent1")
    if parents[0].paired != parents[1].paired:
        raise InputError("One parent's reads are paired, and the other's are not. Align first mates alone for both.")


def warn_if_poor(tallies: dict[tuple[str, str], Array], method: str) -> None:
    own, baseline = (scores.metrics(tallies[name, FILTERED]) for name in (method, BY_SCORE))
    if baseline["n_reads"] and baseline["accuracy"] < 0.5 - 2 / np.sqrt(baseline["n_reads"]):
        note(
            "Each parent's reads fit the other's reference better than their own. Check that --parent1 has the "
            "reads of the parent whose reference comes first.",
            attention=True,
        )
    if own["accuracy"] < _POOR:
        note(
            f"The parents are too alike to classify well: forced to choose, {own['accuracy']:.0%} of reads go to the "
            "right one. For strains of one species, 'tremula count' with their variants is the better route.",
            attention=True,
        )


def _learn_sites(model: Model, parents: Sequence[Library], options: Training) -> Model:
    """Every read is held out once: it is classified by the sites of the other folds."""
    tables, doubts = zip(*(_genotyped(parents, side, options.seed) for side in (0, 1)), strict=True)
    sites = Sites([each.pop() for each in tables], doubts)
    describe = by_fold(parents[0], tables, options.seed)
    del tables
    with collated(parents[0], describe) as one, collated(parents[1], describe) as two:
        raw, unseen = np.stack([sum(reads.map(partial(_tallies, sites))) for reads in (one, two)], axis=1)
        _check_enough(raw.sum((1, 2)), parents, "are aligned")
        scale, stray = scores.recalibrate(raw)
        model = replace(
            model, classifier=replace(sites, scale=scale, stray=stray, unseen_scale=scores.unseen_scale(unseen))
        )
        held_out, loci = assess(model, [one, two])
    model.record["n_sites"] = [int((np.abs(table.contrast) > 0.9).sum()) for table in sites.tables]
    return replace(model, held_out=held_out, loci=loci)


def _genotyped(parents: Sequence[Library], side: int, seed: int) -> tuple[list[SiteTable], float]:
    """One reference's sites without each fold, and then with all; and its doubt."""
    genotyper = Genotyper(pile_up(parents, side, seed), side, [library.qualities for library in parents])
    return [genotyper.table(fold) for fold in (*range(FOLDS), -1)], genotyper.doubt()


def _tallies(sites: Sites, fragments: Fragments) -> Array:
    """Of the aligned fragments: as they are, and as if the parents did not express their genes."""
    aligned = fragments.each["sides"] > 0
    return np.array([scores.tally(sites.probability(fragments, unseen=x)[aligned], 0.5) for x in (False, True)])


def _grow_forest(model: Model, parents: Sequence[Library], options: Training) -> Model:
    """One fold is held out. Of the rest, the forest gets equally many fragments of each parent."""
    grower = new_forest(options.seed, parents[0].threads)
    with collated(parents[0], describer(parents[0])) as one, collated(parents[1], describer(parents[1])) as two:
        samples = [_sample(reads, options) for reads in (one, two)]
        _check_enough([len(sample) for sample in samples], parents, "pass the paper's filter")
        size = min(map(len, samples))
        features, parent = np.stack([x[:size] for x in samples], axis=1).reshape(2 * size, -1), np.tile([0, 1], size)
        model.record["cross_validation"] = accuracies = []
        for fold in range(min(options.folds, size)):
            out = np.arange(2 * size) // 2 % options.folds == fold
            votes = Forest.of(grower.fit(features[~out], parent[~out])).vote(features[out])
            accuracies.append(float(np.mean(0.5 + np.sign(votes - 0.5) * (0.5 - parent[out]))))
        model = replace(model, classifier=Forest.of(grower.fit(features, parent)))
        held_out, loci = assess(model, [one, two], lambda keys: shuffled(keys, options.seed) % FOLDS == 0)
    return replace(model, held_out=held_out, loci=loci)


def _sample(reads: Collated, options: Training) -> Array:
    """The features of fragments that are not held out, in a random order that depends on their names alone."""

    def work(fragments: Fragments) -> tuple[Array, Array]:
        ranks = shuffled(fragments.each["key"][fragments.each["filtered"]], options.seed)
        return ranks[ranks % FOLDS > 0], feature_matrix(fragments)[ranks % FOLDS > 0]

    def lowest(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        ranks, features = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(ranks)[: options.max_reads]
        return ranks[order], features[order]

    parts = []
    for part in reads.map(work):
        parts.append(part)
        if sum(len(ranks) for ranks, _ in parts) > 2 * options.max_reads:
            parts = [lowest(parts)]
    return lowest(parts)[1]


def _check_enough(sizes: Sequence[int] | Array, parents: Sequence[Library], what: str) -> None:
    for size, library in zip(sizes, parents, strict=True):
        if size < _FEWEST_READS:
            raise InputError(
                f"Only {size} reads of {library.files[0].path} {what}, too few to learn from. "
                "Give more, or run 'origin predict' without a model."
            )
