//! Variants of a text table give the same dataset as the canonical table, or an error that names the cause.

use tissuegraph_data::ndarray::array;
use tissuegraph_data::{Column, Dataset};
use tissuegraph_io::{IoError, read};

const COUNTS: &str = "barcode,Actb,Gapdh\ns1,1,0\ns2,2,30\ns3,0,4\n";
const POSITIONS: &str = "barcode,x,y\ns3,5,6.5\ns1,1.25,2\ns2,3,4\n";

fn open_tables(counts: impl AsRef<[u8]>, positions: impl AsRef<[u8]>) -> Result<Dataset, IoError> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("counts.csv"), counts).unwrap();
    std::fs::write(directory.path().join("positions.csv"), positions).unwrap();
    let study = tissuegraph_io::Study::open(
        &[directory.path()],
        &Default::default(),
        tissuegraph_io::Needs::COUNTS,
    )?;
    Ok(study.dataset().clone())
}

fn assert_canonical(dataset: Result<Dataset, IoError>, case: &str) {
    let dataset = dataset.unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(dataset.spots().names(), ["s1", "s2", "s3"], "{case}");
    assert_eq!(dataset.genes().names(), ["Actb", "Gapdh"], "{case}");
    assert_eq!(dataset.counts().to_dense(), array![[1.0, 0.0], [2.0, 30.0], [0.0, 4.0]], "{case}");
    assert_eq!(dataset.positions().unwrap(), array![[1.25, 2.0], [3.0, 4.0], [5.0, 6.5]], "{case}");
}

fn map_lines(text: &str, transform: impl Fn(Vec<&str>) -> String) -> String {
    text.lines().map(|line| transform(line.split(',').collect()) + "\n").collect()
}

#[test]
fn format_variants_give_the_canonical_dataset() {
    let variants: [fn(&str) -> String; 18] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| text.trim_end().into(),
        |text| text.replace(',', "\t"),
        |text| text.replace(',', ", "),
        |text| text.replace(',', ";").replace('.', ","),
        |text| format!("sep=;\n{}", text.replace(',', ";")),
        |text| text.replace("barcode,x,y", "Barcode,X,Y").replace("barcode", "BARCODE"),
        |text| text.replace('\n', "\n\n,,\n"),
        |text| format!("Section 4, exported today\n\n{text}"),
        |text| format!("Section 4,,\n,,\n{text}"),
        |text| format!("# a comment, with, commas\n{text}"),
        |text| text.replace("barcode,", ""),
        |text| text.replace('\n', ",\n"),
        |text| map_lines(text, |fields| format!("\"{}\"", fields.join("\",\""))),
        |text| map_lines(text, |fields| [fields[1], fields[2], fields[0]].join(",")),
    ];
    for variant in variants {
        assert_canonical(open_tables(variant(COUNTS), POSITIONS), &variant(COUNTS));
        assert_canonical(open_tables(COUNTS, variant(POSITIONS)), &variant(POSITIONS));
    }
}

#[test]
fn positions_may_have_two_header_rows() {
    for header in [
        "NAME,X,Y\nTYPE,numeric,numeric",
        "NAME,X,Y,\nTYPE,numeric,numeric,",
        "spot,position,\nbarcode,x,y",
        "barcode,position,position\n,x,y",
        ",spatial,spatial\n,x,y\nbarcode,,",
    ] {
        assert_canonical(open_tables(COUNTS, POSITIONS.replace("barcode,x,y", header)), header);
    }
}

#[test]
fn numbers_in_a_column_of_text_keep_their_spelling() {
    let other_rows: String = (0..60_000).map(|row| format!("other{row},0,0,1.1\n")).collect();
    let positions = format!("barcode,x,y,area\ns1,1,2,1.10\ns2,3,4,1.1\n{other_rows}s3,5,6,rim\n");
    let dataset = open_tables(COUNTS, positions).unwrap();
    let areas = dataset.spots().labels("area").unwrap();
    assert_eq!(Vec::from_iter(areas.iter().flatten()), ["1.10", "1.1", "rim"]);
}

#[test]
fn other_layouts_give_the_canonical_dataset() {
    assert_canonical(
        open_tables(",s1,s2,s3\nActb,1,2,0\nGapdh,0,30,4\n", POSITIONS),
        "genes in rows",
    );
    assert_canonical(open_tables(COUNTS, POSITIONS.replace("barcode,x,y\n", "")), "no header");
    assert_canonical(
        open_tables("Actb,Gapdh,\n1,0,s1\n2,30,s2\n0,4,s3\n", POSITIONS),
        "unnamed index column last",
    );
    assert_canonical(open_tables(COUNTS.replace(",0", ","), POSITIONS), "empty fields for zeros");
    assert_canonical(
        open_tables(COUNTS, "barcode,y,x\ns3,6.5,5\ns1,2,1.25\ns2,4,3\nextra,0,0\n"),
        "y first",
    );
    let unicode_text =
        "\u{feff}".encode_utf16().chain(COUNTS.encode_utf16()).flat_map(u16::to_le_bytes);
    assert_canonical(open_tables(Vec::from_iter(unicode_text), POSITIONS), "Excel's Unicode text");

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("all.csv");
    std::fs::write(&path, "cell,x,y,Actb,Gapdh\ns1,1.25,2,1,0\ns2,3,4,2,30\ns3,5,6.5,0,4\n")
        .unwrap();
    let needs = tissuegraph_io::Needs::COUNTS;
    let study = tissuegraph_io::Study::open(&[&path], &Default::default(), needs);
    assert_canonical(study.map(|study| study.dataset().clone()), "one table");
    std::fs::write(&path, ",a,b\nc,1,2\n").unwrap();
    assert!(read(&path).unwrap_err().to_string().contains("whether its rows are spots or genes"));
}

#[test]
fn errors_name_the_ambiguous_or_invalid_value() {
    for (counts, positions, message) in [
        (
            &*COUNTS.replace("30", "\"1,030\""),
            POSITIONS,
            "line 3: \"1,030\" in column 3 is not a number",
        ),
        (&COUNTS.replace("s1,1", "s1,l"), POSITIONS, "line 2: \"l\" in column 2"),
        (&COUNTS.replace(",30", ""), POSITIONS, "line 3: expected 3 fields, found 2"),
        (COUNTS, &POSITIONS.replace("6.5", "\"6,5,1\""), "the position \"6,5,1\""),
        (&format!("{COUNTS}Total,3,34\n"), POSITIONS, "a row or column \"Total\""),
        (COUNTS, &POSITIONS.replace("s3", "s1"), "two rows for \"s1\""),
        (
            COUNTS,
            &POSITIONS.replace("\ns", "\nt"),
            "no row name of the table (t3, t1) matches a spot name (s1, s2)",
        ),
    ] {
        let error = open_tables(counts, positions).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let error = open_tables(b"barcode,Actb\ns\xe9,1\n", POSITIONS).unwrap_err().to_string();
    assert!(error.contains("line 2: the text is not UTF-8"), "{error}");
}

#[test]
fn columns_keep_their_values_across_blocks() {
    let spot_count = 40_000;
    let format_row = |spot: usize| {
        format!(
            "s{spot},{spot},0,{},\"a\nb\",{}\n",
            112824700230100001 + spot,
            if spot + 1 < spot_count { "7" } else { "007" }
        )
    };
    let positions = format!(
        "barcode,x,y,entity,note,code\n{}",
        String::from_iter((0..spot_count).rev().map(format_row))
    );
    let counts = format!(
        "barcode,Actb\n{}",
        String::from_iter((0..spot_count).map(|spot| format!("s{spot},1\n")))
    );
    let dataset = open_tables(counts, positions).unwrap();
    let get_last_label =
        |name| dataset.spots().labels(name).unwrap().iter().last().flatten().map(String::from);
    assert_eq!(get_last_label("entity").unwrap(), "112824700230140000");
    assert_eq!(get_last_label("note").unwrap(), "a\nb");
    assert_eq!(dataset.spots().labels("code").unwrap().names(), ["7", "007"]);
    assert_eq!(
        dataset.spots().column("x").unwrap(),
        &Column::Numbers((0..spot_count).map(|spot| spot as f64).collect())
    );
}

#[test]
fn a_space_does_not_split_a_barcode_or_a_path() {
    let directory = tempfile::tempdir().unwrap();
    let run = directory.path().join("first run");
    std::fs::create_dir(&run).unwrap();
    let matrix = "%%MatrixMarket matrix coordinate integer general\n1 2 2\n1 1 3\n1 2 4\n";
    for (name, text) in [
        ("matrix.mtx", matrix),
        ("barcodes.tsv", "day 1|AC\nday 2|AC\n"),
        ("genes.tsv", "G1\tActb\n"),
    ] {
        std::fs::write(run.join(name), text).unwrap();
    }
    assert_eq!(read(&run).unwrap().spots().names(), ["day 1|AC", "day 2|AC"]);

    let sheet = directory.path().join("sheet.csv");
    std::fs::write(&sheet, "path\nfirst run\nsecond run\n").unwrap();
    assert_eq!(tissuegraph_io::read_sheet_rows(&sheet).unwrap()[0].path, run);
}
