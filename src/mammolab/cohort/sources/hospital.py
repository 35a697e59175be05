"""Any folder of images, with or without a table of outcomes."""

from mammolab.cohort.outcome_join import join_outcomes
from mammolab.cohort.outcome_table import read_outcomes
from mammolab.cohort.scan import scan, with_files_as_patients
from mammolab.cohort.sources.folder import Folder
from mammolab.cohort.sources.found import NO_LESION, Found, Options
from mammolab.cohort.table import BOX
from mammolab.cohort.vocabulary import most_severe_first
from mammolab.settings.errors import TableError

NAME = "a folder of images"


def recognises(folder: Folder) -> bool:
    return True


def read(folder: Folder, options: Options) -> Found:
    options.allow_rows(NAME, "lesion")
    outcomes = read_outcomes(folder.labels, options.columns, options.mapping) if folder.labels else None
    found = scan(folder.files)
    if outcomes is None:
        found.notes.append("There are no labels, so this cohort can be scored but not trained on; see --labels.")
    elif len(found.rows):
        join_outcomes(found, outcomes, spread=options.spread_labels)
    if set(BOX) <= set(found.rows) and options.rows == "image":
        images = most_severe_first(found.rows).drop_duplicates("path").sort_index()
        found.rows = images.drop(columns=BOX)
        found.notes.append("The table's boxes are not used; --rows lesion gives one row each.")
    elif set(BOX) <= set(found.rows):
        found.leave_out(found.rows["x"].isna(), NO_LESION)
    elif options.rows == "lesion":
        raise TableError(f"--rows lesion needs --labels with the columns {', '.join(BOX)}.")
    return with_files_as_patients(found, folder.root)
