"""A modality's samples as stored records, whether they came from files or from tables."""

from typing import Any

from gpu_thyro.engine.rows import store_rows
from gpu_thyro.engine.store import Stored
from gpu_thyro.files import FileDigest, digest_of
from gpu_thyro.modality.protocol import Source
from gpu_thyro.study.cohort import Cohort, Exclusion
from gpu_thyro.workflow.file_passes import Extracted, extract_files
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.prepare import Part


def extract_part(job: Job, part: Part) -> Extracted:
    if (reading := part.reading) is None:
        return extract_files(job, part)
    name, cohort = part.modality.name, job.prepared.cohort
    stored, rows = store_rows(job.store, reading.rows, reading.common)
    job.keep(stored.key)
    row_of = dict(zip(reading.samples, rows, strict=True))
    job.inputs += [
        {"sample": "", "modality": name, "file": path.name, "sha1": FileDigest(path).hexdigest()}
        for path in reading.files or [cohort.table.path]
    ]
    job.excluded += reading.left_out
    job.excluded += [
        Exclusion(sample.name, name, "", "it has no values")
        for sample in cohort.samples
        if sample.name not in row_of
    ]
    extracts = {
        Source(sample.name, "", sample.rows[0].number, (), cohort.table.path): row_of[sample.name]
        for sample in cohort.samples
        if sample.name in row_of
    }
    return Extracted(extracts, {sample: [row] for sample, row in row_of.items()}, {})


def fingerprints(extracted: Extracted, model: Any, cohort: Cohort) -> dict[Source, str]:
    """What lets `predict` know a sample that the model was trained on.

    For a file it is the content. Two patients' rows of a table can be alike, so there it is the
    values that the model reads, with the sample's name or, if it has none, its whole row.
    """
    identities = {
        own.name: own.name if "sample" in cohort.roles else sorted(own.rows[0].cells.values())
        for own in cohort.samples
    }
    return {
        source: extract.notes["sha1"][source.paths.index(source.measurement)]
        if isinstance(extract, Stored)
        else digest_of(identities[source.sample], model.features([extract]))
        for source, extract in extracted.extracts.items()
    }
