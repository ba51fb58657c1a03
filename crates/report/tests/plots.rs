//! Tests of the charts' pixels and SVG text.

use std::io::Cursor;

use ndarray::{Array2, Array3, array};
use tissuegraph_data::{Color, Labels, generate_palette};
use tissuegraph_report::{Backdrop, Coloring, CountScores, Figure, Map, Network, ReportError};

/// A grid of `column_count` × `row_count` spots with a spacing of 1.
fn create_grid(column_count: usize, row_count: usize) -> Array2<f64> {
    let get_coordinate =
        |(spot, axis): (usize, usize)| [spot % column_count, spot / column_count][axis] as f64;
    Array2::from_shape_fn((column_count * row_count, 2), get_coordinate)
}

fn create_labels(positions: &Array2<f64>, label: impl Fn(f64, f64) -> f64) -> Labels {
    let codes = positions.rows().into_iter().map(|point| label(point[0], point[1]) as u32);
    Labels::from_clusters(&codes.collect::<Vec<_>>())
}

/// The pixels of exactly this colour, as `[x, y]`, left of the legend.
fn find_pixels(figure: &Figure, color: Color) -> Vec<[usize; 2]> {
    let mut reader = png::Decoder::new(Cursor::new(figure.to_png())).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    let matching_pixels = bytes.chunks(4).enumerate().filter(|(_, pixel)| pixel[..3] == color.0);
    matching_pixels
        .map(|(index, _)| [index % width, index / width])
        .filter(|[x, _]| *x < 3 * 540)
        .collect()
}

fn get_extent(pixels: &[[usize; 2]], axis: usize) -> [f64; 2] {
    let iter_coordinates = || pixels.iter().map(|pixel| pixel[axis]);
    [iter_coordinates().min().unwrap() as f64, iter_coordinates().max().unwrap() as f64]
}

#[test]
fn aspect_ratio_is_preserved_and_y_is_inverted_only_for_tissue() {
    let positions = create_grid(60, 30);
    let halves = create_labels(&positions, |_, y| y / 15.0);
    let mut map = Map::new("", positions.view(), Coloring::categories(&halves));
    let find_both_halves = |map: &Map| {
        [0, 1].map(|index| find_pixels(&map.draw().unwrap(), generate_palette(2)[index]))
    };
    let [first, second] = find_both_halves(&map);
    assert!(get_extent(&first, 1)[1] < get_extent(&second, 1)[0]);
    let [width, height] =
        [0, 1].map(|axis| get_extent(&first, axis)[1] - get_extent(&first, axis)[0]);
    assert!((width / height - 4.0).abs() < 0.05, "{width} by {height}");

    map.embedding = Some("UMAP");
    let [first, second] = find_both_halves(&map);
    assert!(get_extent(&first, 1)[0] > get_extent(&second, 1)[1]);
}

#[test]
fn the_image_is_registered_to_the_spots() {
    const STAIN: Color = Color::from_hex(0xc81e64);
    let positions = create_grid(40, 30) + 10.0;
    let is_stained = |x: f64, y: f64| (19.5..29.5).contains(&x) && (14.5..19.5).contains(&y);
    let labels = create_labels(&positions, |x, y| is_stained(x, y).into());
    let pixels = Array3::from_shape_fn((200, 240, 3), |(row, column, channel)| {
        if is_stained(column as f64 / 4.0, row as f64 / 4.0) { STAIN.0[channel] } else { 240 }
    });
    let mut map = Map::new("", positions.view(), Coloring::categories(&labels));
    map.backdrops = vec![Some(Backdrop { pixels: pixels.view(), scale: 4.0 })];
    let figure = map.draw().unwrap();
    let (stain, spots) =
        (find_pixels(&figure, STAIN), find_pixels(&figure, generate_palette(2)[1]));
    for axis in [0, 1] {
        let [stain, spots] = [&stain, &spots].map(|pixels| get_extent(pixels, axis));
        assert!((stain[0] - spots[0]).abs() < 4.0 && (stain[1] - spots[1]).abs() < 4.0);
    }
    assert!(figure.to_svg().contains("data:image/jpeg"));
}

#[test]
fn forty_five_domains_are_named_in_the_legend_and_on_the_map() {
    let positions = create_grid(270, 150);
    let blocks = create_labels(&positions, |x, y| (y / 30.0).floor() * 9.0 + x / 30.0);
    let svg =
        Map::new("", positions.view(), Coloring::categories(&blocks)).draw().unwrap().to_svg();
    for name in blocks.names() {
        // Once in the legend, and on the map once for the halo and once for the letters.
        assert_eq!(svg.matches(&format!(">{name}</text>")).count(), 3, "{name}");
    }
    assert!(svg.contains("data:image/png") && svg.matches("<circle").count() == 45);
}

#[test]
fn markup_in_names_is_escaped() {
    let name = "</script><b>&\0";
    let (positions, labels) = (create_grid(2, 1), Labels::from_names([Some(name), None]));
    let mut map = Map::new(name, positions.view(), Coloring::categories(&labels));
    map.panels = Some(&labels);
    let network = Network {
        title: name,
        names: &[name.into()],
        colors: &generate_palette(1),
        sizes: &[1],
        positions: positions.slice(ndarray::s![..1, ..]),
        connectivities: positions.slice(ndarray::s![..1, ..1]),
        backbone: &[],
    };
    let counts = CountScores { scores: &[(2, 0.5), (3, f64::NAN)], chosen: 2, measure: name };
    for figure in [map.draw(), network.draw(), counts.draw()].map(Result::unwrap) {
        let svg = figure.to_svg();
        assert!(svg.contains("&lt;/script&gt;&lt;b&gt;&amp; <") && !svg.contains("<b>"));
        assert!(!svg.contains("NaN") && figure.to_png().starts_with(b"\x89PNG"));
    }
}

#[test]
fn degenerate_positions_are_drawn_or_rejected() {
    let values = [1.0, 1.0, f32::NAN];
    let draw = |positions: Array2<f64>| {
        Map::new("", positions.view(), Coloring::values(&values, "")).draw()
    };
    for positions in [Array2::zeros((3, 3)), array![[0.0, 0.0], [f64::NAN, 0.0], [1e12, 0.0]]] {
        assert!(!find_pixels(&draw(positions).unwrap(), Color::from_hex(0x440154)).is_empty());
    }
    assert!(matches!(draw(Array2::from_elem((3, 2), f64::NAN)), Err(ReportError::Empty(_))));
    assert!(matches!(draw(Array2::zeros((2, 2))), Err(ReportError::Data(_))));
}
