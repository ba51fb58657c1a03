//! Louvain and Leiden compared with igraph.

use std::fmt::Write;
use std::time::Instant;

use serde_json::json;
use tissuegraph::Domains;
use tissuegraph::clustering::{
    build_fuzzy_graph, build_neighbor_graph, leiden, louvain, modularity,
};
use tissuegraph::data::{Seed, SparseMatrix};
use tissuegraph::linalg::Neighbors;

use super::Suite;
use crate::bench::{Bench, compute_mean_and_sd, get_sample_path};

pub const SUITE: Suite = Suite {
    name: "communities",
    description: "Louvain and Leiden compared with igraph, on the 15-neighbour graph of a section's embedding",
    is_quick: false,
    run,
};

type CommunityDetector = fn(&SparseMatrix, f64, Seed) -> Vec<u32>;

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let section = tissuegraph::io::read(bench.get_data_path().unwrap_or_else(get_sample_path))?;
    let neighbors =
        Neighbors::search(Domains::params().count(1).fit(&section)?.embedding(), 14, Seed(0));
    let seed_count = bench.options.seeds.unwrap_or(10);
    let methods: [(_, _, CommunityDetector); 2] = [
        ("louvain", build_neighbor_graph(neighbors.len(), |spot| neighbors.indices(spot)), louvain),
        ("leiden", build_fuzzy_graph(&neighbors), leiden),
    ];
    for (method, graph, detect) in methods {
        let start_time = Instant::now();
        let partitions: Vec<_> =
            (0..seed_count).map(|seed| detect(&graph, 1.0, Seed(seed))).collect();
        let milliseconds = 1e3 * start_time.elapsed().as_secs_f64() / seed_count as f64;
        let modularities: Vec<_> =
            partitions.iter().map(|partition| modularity(&graph, partition, 1.0)).collect();
        let mean_modularity = compute_mean_and_sd(&modularities).0;
        let mut row =
            json!({ "method": method, "modularity": mean_modularity, "ms": milliseconds });
        if !bench.options.no_peers {
            let (mut edges, path) = (String::new(), bench.get_scratch_path("edges.txt"));
            let mut upper = graph.iter().filter(|(_, (from, to))| from < to);
            upper.try_for_each(|(weight, (from, to))| writeln!(edges, "{from} {to} {weight}"))?;
            std::fs::write(&path, edges)?;
            let peer = bench.run_peer(
                "igraph_communities",
                &["igraph"],
                &[&path, &method, &seed_count.to_string()],
            )?;
            row["% of igraph's"] =
                json!(format!("{:.2}", 100.0 * mean_modularity / peer.get_number("modularity")?));
            row["igraph's ms"] = json!(1e3 * peer.get_number("seconds")?);
        }
        bench.add_row(row);
    }
    Ok(())
}
