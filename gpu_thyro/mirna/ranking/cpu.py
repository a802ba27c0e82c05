"""The information gain of each feature's best tree split, on the CPU. See kernels.cu for CUDA."""

import numpy as np

from gpu_thyro.compute.jit import compiled

# A value and its sample's number share one integer, since sorting is much quicker than argsort.
_SAMPLE_BITS = 24
_MISSING = 1 << 30


def gains(
    discriminators: np.ndarray,
    references: np.ndarray,
    labellings: np.ndarray,
    entropies: np.ndarray,
    is_listed: np.ndarray,
) -> np.ndarray:
    """Return the best split's gain, as labellings by features. `entropies[k]` is k log k.

    `is_listed` is a mask of discriminators by references, and the other features get no gain.
    """
    features = np.flatnonzero(is_listed)
    keys = _keys(discriminators, references, features)
    keys.sort(axis=1)
    found = np.zeros((len(labellings), is_listed.size), np.int64)
    found[:, features] = _scan(keys, labellings, entropies)
    return found


@compiled
def _keys(discriminators: np.ndarray, references: np.ndarray, features: np.ndarray) -> np.ndarray:
    samples = references.shape[1]
    keys = np.empty((len(features), samples), np.int64)
    for row, feature in enumerate(features):
        discriminator = discriminators[feature // len(references)]
        reference = references[feature % len(references)]
        for sample in range(samples):
            value = np.rint((reference[sample] - discriminator[sample]) * 1e6)
            millionths = _MISSING if np.isnan(value) else np.int64(value)
            keys[row, sample] = (millionths << _SAMPLE_BITS) + sample
    return keys


@compiled
def _scan(keys: np.ndarray, labellings: np.ndarray, entropies: np.ndarray) -> np.ndarray:
    found = np.zeros((len(labellings), len(keys)), np.int64)
    # The arrays are unsigned, which spares every look-up a test for a negative index.
    members, positives = (labellings >= 0).astype(np.uint32), (labellings == 1).astype(np.uint32)
    all_members, all_positives = members.sum(axis=1), positives.sum(axis=1)
    order, can_cut = np.empty(keys.shape[1], np.uint32), np.zeros(keys.shape[1], np.bool_)
    for feature in range(len(keys)):
        row, valid = keys[feature], 0
        for place in range(len(row)):
            order[place] = row[place] & ((1 << _SAMPLE_BITS) - 1)
            valid += row[place] >> _SAMPLE_BITS != _MISSING
            if place:
                can_cut[place - 1] = row[place] >> _SAMPLE_BITS != row[place - 1] >> _SAMPLE_BITS
        for labelling in range(len(labellings)):
            is_member, is_positive = members[labelling], positives[labelling]
            total, total_positive = all_members[labelling], all_positives[labelling]
            for place in range(valid, len(row)):
                total -= is_member[order[place]]
                total_positive -= is_positive[order[place]]
            least = whole = impurity(total, total_positive, entropies)
            left = left_positive = np.uint64(0)
            for place in range(valid - 1):
                left += is_member[order[place]]
                left_positive += is_positive[order[place]]
                if can_cut[place]:
                    right = impurity(total - left, total_positive - left_positive, entropies)
                    least = min(least, impurity(left, left_positive, entropies) + right)
            found[labelling, feature] = whole - least
    return found


@compiled
def impurity(count: np.uint64, positives: np.uint64, entropies: np.ndarray) -> int:
    return entropies[count] - entropies[positives] - entropies[count - positives]
