import os

import pytest

from genomill.config.metagenomes import MetagenomeSettings
from genomill.errors import GenomillError
from genomill.io.discovery import InputFile
from genomill.io.tsv import write_tsv
from genomill.metagenomes.samples.barcodes import extracted_samples
from genomill.metagenomes.samples.study import MAX_SAMPLES, StudyInputs, find_inputs, study_of
from tests.support import shared_data

READS = ["ACGGTCATTGCAGGCTAACGTTAGCATCGGATTACA", "TTGACCGATAGGCATCCAGTAAGCTTGCACGTGGAC"]
ILLUMINA = "M1:7:FC:1:3:0:1004"


def study(**section):
    settings = MetagenomeSettings(**section)
    return study_of(find_inputs(settings), settings.paths)


def sizes(found):
    return {sample.name: len(sample.files) for sample in found.samples}


def grouping(folder, first_ids):
    """Files take turns in their first read's letters."""
    for number, (name, first_id) in enumerate(first_ids.items()):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        read = READS[number % 2]
        (folder / name).write_text(f"@{first_id}\n{read}\n+\n{'I' * 36}\n" if first_id else "")
    return sizes(study(paths=[str(folder)]))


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
        ({"gut1.fq": "read.0", "gut2.fq": "read.0"}, {"gut1": 1, "gut2": 1}),
        ({"gut1.fq": "read/1", "gut2.fq": "read/1"}, {"gut1": 1, "gut2": 1}),
        ({"gut.1.fq": "1", "gut.2.fq": "1"}, {"gut.1": 1, "gut.2": 1}),
        ({"q1.fq": f"{ILLUMINA} 1:N:0", "q2.fq": f"{ILLUMINA} 1:N:0"}, {"q1": 1, "q2": 1}),
        ({"p_1_R1.fq": "x", "p_2_R1.fq": "x"}, {"p_1_R1": 1, "p_2_R1": 1}),
        ({f"a_L001_R{m}_00{n}.fq": f"x{n}" for n in (1, 2) for m in (1, 2)}, {"a": 4}),
        ({"SRR1_1.fq": "SRR1.1", "SRR1_2.fq": "SRR1.1", "SRR1.fq": "SRR1.8"}, {"SRR1": 3}),
        ({"a.fq": "x", "a.fastq": "x"}, {"a.fastq": 1, "a.fq": 1}),
    ],
)
def test_files_are_grouped_by_lane_and_mate(tmp_path, first_ids, expected):
    assert grouping(tmp_path, first_ids) == expected


@pytest.mark.parametrize("header", [ILLUMINA, f"{ILLUMINA} #:N:0:1", f"{ILLUMINA}/#", "ERR7.1 1"])
@pytest.mark.parametrize(
    ("files", "name"),
    [
        ("@.R1 @.R2", "@"),
        ("@-R1.trim @-R2.trim", "@.trim"),
        ("@.1 @.2", "@"),
        ("@F @R", "@"),
        ("@R1 @R2", "@"),
        ("@_F_filt @_R_filt", "@_filt"),
        ("@_left @_right", "@"),
        ("@_a @_b", "@"),
        ("@.pair1.truncated @.pair2.truncated", "@.truncated"),
        ("@_R1.clean_1 @_R2.clean_2", "@"),
        ("@_1_val_1 @_2_val_2", "@"),
        ("@_S1_L001_R1_001_val_1 @_S1_L001_R2_001_val_2", "@_S1"),
        ("@_R1_val_1 @_R2_val_2 @_R1_unpaired_1 @_R2_unpaired_2", "@"),
        ("@_1P @_2P @_1U @_2U", "@"),
        ("@_forward_paired @_reverse_paired @_forward_unpaired @_reverse_unpaired", "@_paired"),
        ("@_R1_kd_paired_1 @_R1_kd_paired_2 @_R1_kd_unmatched_1", "@_R1_kd_paired"),
        ("@_R1 @_R2 @_singletons", "@"),
        ("@_R1P @_R2P @_R1U @_R2U", "@"),
        ("@_1.trim @_2.trim @_1un.trim @_2un.trim", "@.trim"),
        ("forward/@ reverse/@", "@"),
        ("@/forward @/reverse", "@"),
    ],
)
def test_mates_are_known_under_any_tools_names(tmp_path, header, files, name):
    first_ids = {}
    for sample, tile in (("gut", "7"), ("soil", "8")):
        for number, file in enumerate(files.replace("@", sample).split()):
            fragment = header.replace("7", tile if number < 2 else f"{tile}{number}")
            first_ids[f"{file}.fq"] = fragment.replace("#", str(number % 2 + 1))
    expected = {name.replace("@", sample): len(files.split()) for sample in ("gut", "soil")}
    assert grouping(tmp_path, first_ids) == expected


@pytest.mark.parametrize("mark", [".", "_r", "_read", ".unmapped."])
def test_renamed_reads_that_say_which_mate_they_are_pair_their_files(tmp_path, mark):
    files = {f"p{n}{mark}{mate}.fq": f"1/{mate}" for n in (1, 2) for mate in (1, 2)}
    suffix = ".unmapped" * (mark == ".unmapped.")
    assert grouping(tmp_path, files) == {f"p1{suffix}": 2, f"p2{suffix}": 2}


@pytest.mark.parametrize(
    ("pair", "rest"),
    [
        ("gut_#.fastp", "gut.merged"),
        ("gut.notCombined_#", "gut.extendedFrags"),
        ("gut.pair#.truncated", "gut.collapsed"),
        ("gut_QC_R#", "gut_QC_se"),
    ],
)
@pytest.mark.parametrize(
    ("first_id", "expected"),
    [(f"{ILLUMINA}9", [3]), (ILLUMINA, [1, 2]), (ILLUMINA.replace("FC", "X"), [1, 2])],
    ids=["other reads", "the same reads", "another run"],
)
def test_merged_mates_join_the_rest_of_their_library(tmp_path, pair, rest, first_id, expected):
    files = {f"{pair}.fq".replace("#", mate): f"{ILLUMINA} {mate}:N:0" for mate in "12"}
    assert sorted(grouping(tmp_path, files | {f"{rest}.fq": first_id}).values()) == expected


@pytest.mark.parametrize(
    "name",
    ["gut_S1_L001_I1_001", "Undetermined_S0_R1_001", "gut_kneaddata_hg37_bowtie2_paired_contam_1"],
)
def test_by_products_are_samples_only_if_named_outright(tmp_path, name):
    assert grouping(tmp_path, {"gut.fq": "x", f"{name}.fq": "y"}) == {"gut": 1}
    found = study(paths=[str(tmp_path)])
    assert name in found.notes[0]
    assert [path for path, _ in found.passed_over] == [str(tmp_path / f"{name}.fq")]
    assert sizes(study(paths=[str(tmp_path / f"{name}.fq")])) == {name: 1}


def test_merged_mates_do_not_join_another_sample_of_their_lane(tmp_path):
    files = {f"gut_deep_R{mate}.fq": f"{ILLUMINA} {mate}:N:0" for mate in "12"}
    found = grouping(tmp_path, files | {"gut.merged.fq": f"{ILLUMINA}9"})
    assert found == {"gut_deep": 2, "gut.merged": 1}


def test_numbered_samples_of_long_reads_are_no_mates(tmp_path):
    for name in ("soil_1", "soil_2"):
        (tmp_path / f"{name}.fq").write_text(f"@{name}\n{'A' * 3000}\n+\n{'I' * 3000}\n")
    assert sizes(study(paths=[str(tmp_path)])) == {"soil_1": 1, "soil_2": 1}


def test_an_excerpt_does_not_replace_a_barcodes_reads(tmp_path):
    grouping(tmp_path, {"barcode01/head.fq": "a"})
    whole = tmp_path / "barcode01/all.fq"
    whole.write_text(whole.with_name("head.fq").read_text() + "@b\nACGT\n+\nIIII\n")
    (sample,) = study(paths=[str(tmp_path)]).samples
    assert [file.path for file in sample.files] == [str(whole)]


@pytest.mark.parametrize("length", [36, 3000, 9000])
def test_a_barcodes_joined_copy_is_not_counted_again(tmp_path, length):
    (tmp_path / "barcode01").mkdir()
    chunks = [tmp_path / f"barcode01/x_{number}.fq" for number in range(2)]
    for chunk in chunks:
        chunk.write_text(f"@{chunk.stem}\n{'A' * length}\n+\n{'I' * length}\n")
    (tmp_path / "barcode01/all.fq").write_text("".join(path.read_text() for path in chunks))
    (sample,) = study(paths=[str(tmp_path)]).samples
    assert [file.path for file in sample.files] == list(map(str, chunks))


def test_raw_and_trimmed_reads_are_two_samples(tmp_path):
    files = {f"gut{kind}.{mate}.fq": ILLUMINA for kind in ("", "_trimmed") for mate in (1, 2)}
    assert grouping(tmp_path, files) == {"gut": 2, "gut_trimmed": 2}


def test_a_copy_of_a_file_is_not_its_mate(tmp_path):
    files = {"rep1.fq": ILLUMINA, "other.fq": "x", "rep2.fq": ILLUMINA}
    assert grouping(tmp_path, files) == {"other": 1, "rep1": 1, "rep2": 1}


def test_mates_that_were_filtered_one_by_one_are_joined(tmp_path):
    for mate, spots in ((1, (5, 6, 7)), (2, (6, 7))):
        text = "".join(f">{ILLUMINA}{spot}\n{READS[mate - 1]}\n" for spot in spots)
        (tmp_path / f"gut_R{mate}.fa").write_text(text)
        (tmp_path / f"draw_{mate}.fa").write_text(
            text.replace(READS[1], READS[0]).replace("FC", "X")
        )
    assert grouping(tmp_path, {}) == {"gut": 2, "draw_1": 1, "draw_2": 1}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            "fastq_pass/barcode01/a fastq_pass/barcode01/b fastq_fail/barcode01/a "
            "fastq_fail/barcode09/a fastq_pass/unclassified/a fastq_pass/barcode02/a",
            {"barcode01": 2, "barcode02": 1},
        ),
        ("fastq_fail/barcode01/a fastq_fail/barcode01/b", {"barcode01": 2}),
        (
            "may/fastq_pass/barcode01/a june/fastq_pass/barcode01/a",
            {"june/barcode01": 1, "may/barcode01": 1},
        ),
        (
            "liver/FAO1_pass_liver_0a1b2c3d_4e5f6a7b_0 liver/FAO1_pass_liver_0a1b2c3d_4e5f6a7b_1",
            {"liver": 2},
        ),
        (
            "FAO1_pass_barcode01_0a1b2c3d_1 FAO1_pass_barcode01_0a1b2c3d_2 "
            "FAO1_pass_barcode02_0a1b2c3d_1",
            {"barcode01": 2, "barcode02": 1},
        ),
        ("PAK7_pass_0a1b2c3d_4e5f6a7b_1 PAK7_pass_0a1b2c3d_4e5f6a7b_2", {"PAK7": 2}),
        ("lake/pass/fastq_runid_0a1b_0_0 lake/pass/fastq_runid_0a1b_1_0", {"lake": 2}),
        ("fastq_pass/barcode01 fastq_pass/barcode02", {"barcode01": 1, "barcode02": 1}),
        ("fastq_pass/joined/gut fastq_pass/joined/soil", {"gut": 1, "soil": 1}),
        ("x/FAO1_x_0a1b2c3d_4e5f6a7b_0 x/FAO1_x_0a1b2c3d_4e5f6a7b_1", {"x": 2}),
        ("FAO1_pass_0a1b2c3d_4e5f6a7b_0 FAO1_pass_duplex_0a1b2c3d_4e5f6a7b_0", {"FAO1": 2}),
        ("pass/barcode01/0/a pass/barcode01/1/a", {"barcode01": 2}),
        ("barcode01_liver/a barcode01_liver/b", {"barcode01_liver": 2}),
        ("barcode01-12/gut barcode01-12/soil", {"gut": 1, "soil": 1}),
        ("barcode01_to_barcode12/gut barcode01_to_barcode12/soil", {"gut": 1, "soil": 1}),
        ("barcode01 barcode02_unclassified", {"barcode01": 1, "barcode02_unclassified": 1}),
        ("FAO1_pass_a_fail_b_0a1b2c3d_0 FAO1_pass_c_0a1b2c3d_0", {"a_fail_b": 1, "c": 1}),
        ("run_KIT_barcode01 run_unclassified", {"run_KIT_barcode01": 1}),
        ("unclassified/gut unclassified/soil", {"gut": 1, "soil": 1}),
    ],
)
def test_a_nanopore_barcode_is_one_sample(tmp_path, files, expected):
    assert grouping(tmp_path, {f"{file}.fastq": file for file in files.split()}) == expected


def test_extracted_barcodes_of_several_runs_stay_apart_with_each_molecule_once(tmp_path):
    rows = [
        ("may", "barcode01", None, "template", "a", 90),
        ("may", "barcode01", None, "duplex", "g", 9),
        ("may", "barcode01", None, "duplex_parent", "h", 18),
        ("may", "barcode02", "gut", "template", "b", 90),
        ("may", "barcode03", "gut", "template", "c", 90),
        ("may", "unclassified", None, "template", "d", 90),
        ("june", "barcode01", None, "template", "e", 90),
        ("june", "barcode01", None, "duplex_parent", "i", 18),
        ("plain", "unknown", None, "template", "f", 90),
        ("plain", "unknown", None, "2D", "j", 80),
    ]
    for row in rows:
        (tmp_path / row[4]).touch()
    header = "run", "barcode", "alias", "read_type", "path", "bases"
    listing = write_tsv(tmp_path / "list.tsv", header, rows)
    found = {s.name: "".join(file.path[-1] for file in s.files) for s in extracted_samples(listing)}
    assert found == {"may/barcode01": "ag", "gut": "bc", "june/barcode01": "ei", "plain": "f"}


def test_files_that_are_passed_over_are_listed(tmp_path):
    grouping(tmp_path, {"pass/barcode01/a.fq": "x", "fail/barcode01/a.fq": "y"})
    (note,) = study(paths=[str(tmp_path)]).notes
    assert note.endswith(f"failed the basecaller's filter: {tmp_path}/fail/barcode01/a.fq.")


@pytest.mark.parametrize(
    ("setting", "name", "expected"),
    [
        ("paths", "trimgalore", {"gut": 2, "soil": 2}),
        ("paths", "dot", {"gut": 2, "soil": 2}),
        ("paths", "barcodes", {"barcode01": 2, "barcode03": 2}),
        ("sheet", "manifest.tsv", {"gut": 2, "soil": 2}),
        ("sheet", "nfcore.csv", {"gut": 2, "soil": 2}),
        ("paths", "../../data/reads/dada2", {"sam1": 2}),
    ],
)
def test_real_layouts(setting, name, expected):
    found = study(**{setting: str(shared_data("..", "cases", "metagenomes", name))})
    assert sizes(found) == expected
    assert not any(sample.metadata for sample in found.samples)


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
    return study(sheet=folder / "sheet.csv").samples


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


def test_too_many_samples_are_refused():
    files = [InputFile(f"absent{number}.fq", 1, 1) for number in range(MAX_SAMPLES + 1)]
    with pytest.raises(GenomillError, match="5,001 samples are more than the limit of 5,000"):
        study_of(StudyInputs([], {}, files, None))


def test_a_power_of_ten_is_not_flattened_into_another_number(tmp_path):
    (sample,) = sheet_of(tmp_path, "sample,path,dose\nx,a.fq,10³\n")
    assert sample.metadata == {"dose": "10³"}


@pytest.mark.parametrize(
    "text",
    [
        "sample,fastq_1,fastq_2,site\nx,a.fq,b.fq,gut\ny,c.fq,,soil\n",
        "sampleID,forwardReads,reverseReads,site\nx,a.fq,b.fq,gut\ny,c.fq,NA,soil\n",
        "sample,short_reads_1,short_reads_2,long_reads,site\nx,a.fq,b.fq,,gut\ny,,,c.fq,soil\n",
        "# May\nsample-id,absolute-filepath,direction,site\n# the pair\nx,$READS/a.fq,forward,gut\n"
        "x,${READS}/b.fq,reverse,gut\ny,$PWD/c.fq,forward,soil\n",
    ],
)
def test_sheets_of_nf_core_and_qiime_are_read_as_they_are(tmp_path, monkeypatch, text):
    monkeypatch.setenv("READS", str(tmp_path))
    found = [(s.name, len(s.files), s.metadata) for s in sheet_of(tmp_path, text)]
    assert found == [("x", 2, {"site": "gut"}), ("y", 1, {"site": "soil"})]


def described(folder, names, text):
    grouping(folder, {f"{name}.fq": name for name in names.split()})
    (folder / "about.csv").write_text(text)
    return study(paths=[str(folder)], metadata=folder / "about.csv")


def test_qiime_metadata_is_joined_by_sample():
    metadata = shared_data("..", "cases", "metagenomes", "metadata.tsv")
    found = study(paths=[str(shared_data("reads", "miseq_sop"))], metadata=metadata)
    assert found.samples[0].metadata == {"time": "Early", "dpw": "0"}
    assert (found.column_types["time"], found.column_types["dpw"]) == ("categorical", "numeric")
    assert found.notes == [f"{metadata} has no row for 1 sample: Mock_F_filt."]


def test_missing_values_are_those_that_the_metadata_declares(tmp_path):
    text = "id,diet,tooth\n#q2:missing,INSDC:missing,blank\na,not collected,missing\n"
    assert described(tmp_path, "a", text).samples[0].metadata == {"tooth": "missing"}


def test_an_id_may_be_the_beginning_of_one_samples_name(tmp_path):
    text = "#SampleID,site\ngut,a\ngut_1,b\nP,c\nskin,d\n"
    found = described(tmp_path, "gut_S1 gut_1_S2 P_may P_june skin skin_b", text)
    sites = {sample.name: sample.metadata.get("site") for sample in found.samples}
    assert sites == {"gut_S1": "a", "gut_1_S2": "b", "skin": "d"} | dict.fromkeys(
        ["P_may", "P_june", "skin_b"]
    )
    assert "gut is gut_S1" in found.notes[1]


def test_an_accent_matches_however_it_is_stored(tmp_path):
    found = described(tmp_path, "re\u0301a pre\u0301_S1", "id,site\nr\xe9a,a\npr\xe9,b\n")
    assert [sample.metadata for sample in found.samples] == [{"site": "b"}, {"site": "a"}]


def test_an_id_may_be_the_barcode_in_one_samples_name(tmp_path):
    found = described(tmp_path, "r_KIT_barcode01 r_KIT_barcode02", "barcode,site\nbarcode02,a\n")
    assert [sample.metadata for sample in found.samples] == [{}, {"site": "a"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,site\nA,x\n", "the column 'id' has A, but the samples are named a, b"),
        ("id,site\na,x\na,y\n", "line 3: a has another row"),
        ("mouse,site\na,x\n", "found no column 'sample-id'"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(tmp_path, text, message):
    with pytest.raises(GenomillError, match=message):
        described(tmp_path, "a b", text)
