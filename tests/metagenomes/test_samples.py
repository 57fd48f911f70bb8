import os

import pytest

from genomill.errors import GenomillError
from genomill.io.discovery import InputFile, find_files
from genomill.metagenomes.samples import MAX_SAMPLES, READ_SUFFIXES, all_samples, sheet_samples


def grouping(folder, first_ids):
    for name, first_id in first_ids.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"@{first_id}\nACGT\n+\nIIII\n" if first_id else "")
    samples = all_samples([], find_files([str(folder)], READ_SUFFIXES))
    return {sample.name: len(sample.files) for sample in samples}


@pytest.mark.parametrize(
    ("first_ids", "expected"),
    [
        ({"a_R1.fq": "x 1:N:0", "a_R2.fq": "x 2:N:0"}, {"a": 2}),
        ({"a_1.fq": "x/1", "a_2.FASTQ": "x/2"}, {"a": 2}),
        ({"SRR1_1.fq": "SRR1.1.1", "SRR1_2.fq": "SRR1.1.2"}, {"SRR1": 2}),
        ({"a_1.fq": "SRR1.1", "a_2.fq": "SRR1.2"}, {"a_1": 1, "a_2": 1}),
        ({"patient_1.fq": "x", "patient_2.fq": "y"}, {"patient_1": 1, "patient_2": 1}),
        ({f"p_{n}.fq": "read1" for n in (1, 2, 3)}, {"p_1": 1, "p_2": 1, "p_3": 1}),
        ({"a_1.fq": "x", "a_2.fq": "x", "a_3.fq": "y"}, {"a": 2, "a_3": 1}),
        ({"a_1.fq": "x/1", "a_2.fq": "x/2", "a_3.fq": "x/3"}, {"a": 2, "a_3": 1}),
        ({"a_1.fq": "x", "a_2.fq": "x", "old/a_3.fq": "x"}, {"a": 2, "a_3": 1}),
        ({f"SRR1_{n}.fq": "SRR1.1" for n in (1, 2, 3)}, {"SRR1": 2, "SRR1_3": 1}),
        ({f"p_{n}_R{m}.fq": "x" for n in (1, 2) for m in (1, 2)}, {"p_1": 2, "p_2": 2}),
        ({f"p_{n}_{m}.fq": "x" for n in (1, 2, 3) for m in (1, 2)}, {"p_1": 2, "p_2": 2, "p_3": 2}),
        ({"a_1.trimmed.fq": "x", "a_2.trimmed.fq": "x"}, {"a.trimmed": 2}),
        ({"a_R1.fq": "x", "a_R2.fq": "x", "a_3.fq": "x"}, {"a": 2, "a_3": 1}),
        ({"a_R1.fq": "x", "a_2.fq": "x"}, {"a_2": 1, "a_R1": 1}),
        ({"a_R1.fq": "", "a_R2.fq": ""}, {"a": 2}),
        ({"a_R1.fq": "x", "a_R2.fq": ""}, {"a_R1": 1, "a_R2": 1}),
        ({"a_S1_L001_R1_001.fq": "x"}, {"a_S1_L001_R1_001": 1}),
        ({f"a_S1_L00{n}_R{m}_001.fq": f"x{n}" for n in (1, 2) for m in (1, 2)}, {"a_S1": 4}),
        ({f"a_L00{n}_R{m}.fq": f"x{n}{m}" for n in (1, 2) for m in (1, 2)}, {"a_R1": 2, "a_R2": 2}),
        ({"lane1/a_L001.fq": "x", "lane2/a_L002.fq": "y"}, {"a": 2}),
        ({f"{run}/a_R{m}.fq": "x" for run in "uv" for m in (1, 2)}, {"u/a": 2, "v/a": 2}),
        ({"a.fq": "x", "a.fastq": "x"}, {"a.fastq": 1, "a.fq": 1}),
    ],
)
def test_files_are_grouped_by_lane_and_mate(tmp_path, first_ids, expected):
    assert grouping(tmp_path, first_ids) == expected


@pytest.mark.parametrize(("longest", "names"), [(1000, ["p"]), (1001, ["p_1", "p_2"])])
def test_assemblies_that_number_their_contigs_alike_are_not_mates(tmp_path, longest, names):
    for number, last in ((1, 300), (2, longest)):
        lengths = enumerate([300] * 50 + [last])
        text = "".join(f">k141_{row}\n{'A' * length}\n" for row, length in lengths)
        (tmp_path / f"p_{number}.fa").write_text(text)
    assert list(grouping(tmp_path, {})) == names


def sheet_of(folder, text):
    for name in ("a.fq", "b.fq", "c.fq"):
        (folder / name).touch()
    (folder / "sheet.csv").write_text(text)
    return sheet_samples(folder / "sheet.csv")


def test_a_sheet_maps_any_files_to_a_sample(tmp_path):
    text = "Sample,Path,lane,drug\n007,a.fq,1,none\nx,b.fq,1,NA\n007,c.fq,2,NONE\n"
    found = [
        (sample.name, [os.path.basename(file.path) for file in sample.files], sample.metadata)
        for sample in sheet_of(tmp_path, text)
    ]
    assert found == [
        ("007", ["a.fq", "c.fq"], {"lane": "1, 2", "drug": "none"}),
        ("x", ["b.fq"], {"lane": "1"}),
    ]


def test_a_column_of_host_genomes_does_not_name_the_samples(tmp_path):
    samples = sheet_of(tmp_path, "genome,sample,path\nhg38,x,a.fq\nhg38,y,b.fq\n")
    assert [(s.name, s.metadata) for s in samples] == [(n, {"genome": "hg38"}) for n in "xy"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sample,path,name\nx,a.fq,Rex\ny,b.fq,Rex\n", "line 3: .* join the samples 'x' and 'y'"),
        ("sample,path\nx,a.fq\nx,./a.fq\n", "line 3: .* listed twice for x"),
        ("sample,path,mate\nx,a.fq,b.fq\n", "line 2: the column 'mate' names reads"),
    ],
)
def test_a_sheet_that_would_miscount_is_refused(tmp_path, text, message):
    with pytest.raises(GenomillError, match=message):
        sheet_of(tmp_path, text)


def test_too_many_samples_are_refused_before_any_is_read():
    files = [InputFile(f"absent{number}.fq", 1, 1) for number in range(MAX_SAMPLES + 1)]
    with pytest.raises(GenomillError, match="5,001 samples are more than the limit of 5,000"):
        all_samples([], files)


def test_a_power_of_ten_is_not_flattened_into_another_number(tmp_path):
    (sample,) = sheet_of(tmp_path, "sample,path,dose\nx,a.fq,10³\n")
    assert sample.metadata == {"dose": "10³"}
