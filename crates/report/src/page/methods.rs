//! The methods paragraph, from the records of the jobs that were run.

use serde_json::{Value, json};
use tissuegraph_io::Study;
use tissuegraph_io::keys::DOMAIN;
use tissuegraph_results::{DomainsRecord, RunRecord, StoredRecord, list_paga_graphs};
use tissuegraph_workflows::domains::{DomainSummary, PartitionParams};

use super::cards::{describe_unreliable_alignments, format_thousands};

/// Each method's name in the records, its name in the paragraph, and its literature reference.
const METHODS: [(&str, &str, &str); 13] = [
    ("graphst", "GraphST", "Long et al. (2023). Nature Communications 14, 1155."),
    ("stcluster", "stCluster", "Wang et al. (2024). Briefings in Bioinformatics."),
    ("paste", "PASTE", "Zeira et al. (2022). Nature Methods 19, 567–575."),
    (
        "mclust",
        "a Gaussian mixture with a tied covariance matrix",
        "Scrucca et al. (2016). The R Journal.",
    ),
    ("stitch", "translations that place them side by side", ""),
    ("kmeans", "k-means", ""),
    ("consensus", "a consensus of Gaussian mixtures", ""),
    (
        "louvain",
        "the Louvain algorithm",
        "Blondel et al. (2008). Journal of Statistical Mechanics, P10008.",
    ),
    (
        "leiden",
        "the Leiden algorithm",
        "Traag, Waltman and van Eck (2019). Scientific Reports 9, 5233.",
    ),
    (
        "dec",
        "deep embedded clustering",
        "Xie, Girshick and Farhadi (2016). International Conference on Machine Learning.",
    ),
    ("umap", "UMAP", "McInnes, Healy and Melville (2018). arXiv:1802.03426."),
    ("paga", "PAGA", "Wolf et al. (2019). Genome Biology."),
    (
        "bh",
        "the Benjamini–Hochberg procedure",
        "Benjamini and Hochberg (1995). Journal of the Royal Statistical Society B 57, 289–300.",
    ),
];

/// The paragraph and its numbered references. `by` is the column whose markers the page shows.
pub fn describe_methods(
    study: &Study,
    records: &[StoredRecord],
    by: Option<&str>,
    has_p_values: bool,
) -> Value {
    let (dataset, mut references) = (study.dataset(), References::default());
    let has_paga = !list_paga_graphs(study).is_empty();
    let sample_count = dataset.samples().map_or(1, |samples| samples.names().len());
    let mut sentences = vec![format!(
        "This report of {} spots and {} genes{} was made with tissuegraph {}.",
        format_thousands(dataset.spot_count()),
        format_thousands(dataset.gene_count()),
        if sample_count > 1 { format!(" of {sample_count} samples") } else { String::new() },
        env!("CARGO_PKG_VERSION"),
    )];
    sentences.extend(
        records.iter().filter_map(|stored| describe_job(stored, has_paga, &mut references)),
    );
    sentences.extend(by.map(|by| {
        format!(
            "Marker genes of each {by} against all other spots were found by the Wilcoxon rank-sum test \
             on counts scaled to 10,000 per spot and log-transformed, {}.",
            match has_p_values {
                true => format!("with p-values adjusted{}", references.cite_method("bh")),
                false => "without p-values, since spots are not replicates".into(),
            }
        )
    }));
    json!({"text": sentences.join(" ") + &describe_unreliable_alignments(records), "references": references.0})
}

/// The sentence on one job. The match is exhaustive, so a new job does not compile without one.
fn describe_job(
    stored: &StoredRecord,
    has_paga: bool,
    references: &mut References,
) -> Option<String> {
    let record = stored.record.as_ref()?;
    let sentence = match record {
        RunRecord::Align(align) => format!(
            "The sections were aligned to a common coordinate frame{}",
            references.cite_method(&align.settings.name)
        ),
        RunRecord::Deconvolve(deconvolve) => format!(
            "Cell-type proportions were estimated from a single-cell reference{}",
            references.cite_method(&deconvolve.settings.method.name)
        ),
        RunRecord::Denoise(denoise) => {
            format!(
                "Expression was denoised{}",
                references.cite_method(&denoise.settings.method.name)
            )
        }
        RunRecord::Apply(apply) => {
            let unassigned_count =
                apply.summary.as_ref().map(|summary| summary.unassigned_spot_count);
            let unassigned = unassigned_count.filter(|&count| count > 0).map(|count| {
                format!(
                    "; {} out-of-distribution spots were left unassigned",
                    format_thousands(count)
                )
            });
            format!(
                "{} were assigned to the domains of a saved model, which was fitted{} on {} genes{}",
                describe_spots(stored, apply.summary.as_ref()),
                references.cite_method(&apply.settings.method.name),
                format_thousands(apply.model_gene_count),
                unassigned.unwrap_or_default()
            )
        }
        RunRecord::Trajectory(trajectory) => {
            let (neighbor_count, umap) =
                (trajectory.settings.umap.neighbor_count, references.cite_method("umap"));
            let paga = (has_paga && trajectory.summary.groups.is_some())
                .then(|| format!(" and summarised{}", references.cite_method("paga")));
            format!(
                "The graph of each spot’s {neighbor_count} nearest neighbours was laid out{umap}{}",
                paga.unwrap_or_default()
            )
        }
        RunRecord::Domains(domains) => format!(
            "{} were embedded{}{} and {}",
            describe_spots(stored, domains.summary.as_ref()),
            references.cite_method(&domains.settings.method.name),
            describe_correction(domains),
            describe_clustering(
                &stored.key,
                &domains.settings.partition.params,
                domains.summary.as_ref(),
                references
            )
        ),
        RunRecord::Cluster(cluster) => format!(
            "{} in the embedding “{}”{} were {}",
            describe_spots(stored, cluster.summary.as_ref()),
            cluster.embedding,
            cluster.settings.method.as_ref().map_or_else(String::new, |method| format!(
                ", made{},",
                references.cite_method(&method.name)
            )),
            describe_clustering(
                &stored.key,
                &cluster.settings.partition.params,
                cluster.summary.as_ref(),
                references
            )
        ),
    };
    let seed = record.seed().map(|seed| format!(" (seed {})", seed.0));
    Some(format!("{sentence}{}.", seed.unwrap_or_default()))
}

/// The number of spots with a domain, and the reasons for excluding the others.
fn describe_spots(stored: &StoredRecord, summary: Option<&DomainSummary>) -> String {
    let Some(summary) = summary.filter(|summary| !summary.domains.is_empty()) else {
        return "The spots".into();
    };
    let mut text = format!(
        "{} spots",
        format_thousands(summary.domains.iter().map(|domain| domain.spot_count).sum())
    );
    let exclusions = stored
        .left_out
        .iter()
        .map(|spots| format!("{} {}", format_thousands(spots.spot_count), spots.reason));
    let exclusions = exclusions.collect::<Vec<_>>().join(", ");
    text.extend((!exclusions.is_empty()).then(|| format!(" (excluding {exclusions})")));
    text
}

fn describe_correction(record: &DomainsRecord) -> String {
    let Some(batch_count) = record.batch_count.filter(|&count| count > 1) else {
        return String::new();
    };
    // Older records do not list the corrections, since every batch had one.
    let corrections = record.summary.iter().flat_map(|summary| &summary.corrections);
    let uncorrected_count =
        corrections.filter(|batch| batch.gene_factor_sd + batch.embedding_shift == 0.0).count();
    match batch_count.saturating_sub(uncorrected_count) {
        0 => format!(
            ", without correction since the {batch_count} batches showed no technical effect,"
        ),
        count if count == batch_count => format!(", corrected between {batch_count} batches,"),
        count => format!(", corrected in {count} of {batch_count} batches,"),
    }
}

fn describe_clustering(
    key: &str,
    params: &PartitionParams,
    summary: Option<&DomainSummary>,
    references: &mut References,
) -> String {
    let domain_count = summary.map(|summary| format!("{} ", summary.domains.len()));
    let mut text = format!("clustered into {}domains", domain_count.unwrap_or_default());
    text.extend((key != DOMAIN).then(|| format!(" (“{key}”)")));
    text.extend(json!(params.cluster).as_str().map(|method| references.cite_method(method)));
    text.extend(params.count.is_none().then_some(", a number chosen from the data"));
    text.extend((params.refine > 0).then(|| {
        format!(
            ", then refined by a majority vote of each spot’s {} nearest neighbours",
            params.refine
        )
    }));
    text
}

#[derive(Default)]
struct References(Vec<&'static str>);

impl References {
    /// " with METHOD [N]", where `N` numbers its reference. tissuegraph's own methods are named as in the records.
    fn cite_method(&mut self, method: &str) -> String {
        match METHODS.iter().find(|entry| entry.0 == method) {
            None => format!(" with tissuegraph’s “{method}” method"),
            Some((_, name, "")) => format!(" with {name}"),
            Some((_, name, reference)) => {
                if !self.0.contains(reference) {
                    self.0.push(reference);
                }
                let number = self.0.iter().take_while(|entry| *entry != reference).count() + 1;
                format!(" with {name} [{number}]")
            }
        }
    }
}
