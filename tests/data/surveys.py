"""A made-up questionnaire, written as survey tools write theirs."""

import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd

ROWS = 40
SCORES = np.random.default_rng(0).integers(1, 6, (ROWS, 6))
NAMES = [f"q{j + 1}" for j in range(6)]
AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def worded(words, scores=SCORES):
    return pd.DataFrame(np.array(words, object)[scores - 1], columns=NAMES[: scores.shape[1]])


def write(path, rows, form="csv"):
    """Rows as a workbook, or as text in one of three dialects."""
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save(path)
        return path
    dialects = {"csv": (",", "utf-8"), "tsv": ("\t", "utf-16"), "semicolons": (";", "cp1252")}
    text = io.StringIO()
    csv.writer(text, delimiter=dialects[form][0]).writerows(rows)
    path.write_bytes(text.getvalue().encode(dialects[form][1]))
    return path


def qualtrics(answers, headings=3, translated=False):
    own = [
        ("StartDate", "Start Date", "startDate", lambda i: f"2024-03-01 08:{i:02}:00"),
        ("Status", "Response Type", "status", lambda i: 0),
        ("Progress", "Progress", "progress", lambda i: 100 - i % 3 * 20),
        ("Duration (in seconds)", "Duration (in seconds)", "duration", lambda i: 200 + i * i),
        ("Finished", "Finished", "finished", lambda i: int(i % 3 == 0)),
        ("ResponseId", "Response ID", "_recordId", lambda i: f"R_{i * 7919:x}"),
        ("LocationLatitude", "Location Latitude", "locationLatitude", lambda i: 40.25 + i),
        ("T_Page Submit", "Timing - Page Submit", "QID9_PAGE_SUBMIT", lambda i: 3.25 * i),
        ("Q1_DO_1", "Say - Display Order - A", "QID1_DO", lambda i: i % 4 + 1),
    ]
    names, texts, keys, cells = zip(*own, strict=True)
    if translated:
        names = texts = [f"Größe {letter}" for letter in "abcdefghi"]
    top = [
        [*names, *NAMES],
        [*texts, *(f"Café <b>{name}</b>,\nsay" for name in NAMES)],
        [json.dumps({"ImportId": key}) for key in (*keys, *(f"QID1_{j}" for j in range(6)))],
    ]
    rows = [[*(cell(i) for cell in cells), *row] for i, row in enumerate(answers.tolist())]
    return [*top[:headings], *rows]


def surveymonkey(answers, own=("Respondent ID", "Collector ID", "Start Date", "End Date")):
    top = [[*own, "Say", *[""] * 4, "Overall"], [""] * 4 + [*"ABCDE", "Response"]]
    return top + [
        [114_000_000_000 + 7 * i, 400_000_001 + i % 2, "03/01/2024 08:00", "03/02/2024 09:00", *row]
        for i, row in enumerate(answers.tolist())
    ]
