//! The contract of every clustering method, on simulated clusters and on degenerate input.

use ndarray::{Array2, array};
use rand::RngExt;
use rand_distr::StandardNormal;
use tissuegraph_clustering::ClusterMethod::{self, *};
use tissuegraph_clustering::{Classifier, ClusterError, ClusterParams, Clusters};
use tissuegraph_data::{Context, Seed};
use tissuegraph_metrics::adjusted_rand_index;

const METHODS: [ClusterMethod; 6] = [Mclust, Kmeans, Louvain, Leiden, Dec, Consensus];

/// Four Gaussian clusters in six dimensions, each shifted by `separation` standard deviations along its own axis.
fn generate_blobs(point_count: usize, separation: f32) -> (Array2<f32>, Vec<u32>) {
    let mut rng = Seed(point_count as u64).rng("blobs");
    let points = Array2::from_shape_fn((point_count, 6), |(row, column)| {
        rng.sample::<f32, _>(StandardNormal)
            + if row % 4 == column { 50.0 + separation } else { 50.0 }
    });
    (points, (0..point_count as u32).map(|row| row % 4).collect())
}

fn fit(
    method: ClusterMethod,
    count: Option<usize>,
    points: &Array2<f32>,
) -> Result<Clusters, ClusterError> {
    let mut params = ClusterParams::default().method(method).count_range(2..=7);
    params.count = count;
    params.fit(points.view(), &Context::default())
}

#[test]
fn simulated_clusters_are_recovered_and_the_classifier_round_trips() {
    let (points, truth) = generate_blobs(600, 4.5);
    for method in METHODS {
        let clusters = fit(method, Some(4), &points).unwrap();
        assert!(adjusted_rand_index(&truth, &clusters.labels).unwrap() > 0.95, "{method:?}");
        assert!(clusters.confidence.iter().all(|confidence| (0.0..=1.0).contains(confidence)));
        assert!(clusters.confidence.iter().any(|&confidence| confidence < 0.95), "{method:?}");

        let json = serde_json::to_string(&clusters.classifier).unwrap();
        let restored =
            serde_json::from_str::<Classifier>(&json).unwrap().classify(points.view()).unwrap();
        assert_eq!((restored.labels, restored.confidence), (clusters.labels, clusters.confidence));
    }
}

#[test]
fn the_silhouette_selects_the_true_count() {
    for method in [Mclust, Kmeans, Dec] {
        let clusters = fit(method, None, &generate_blobs(300, 8.0).0).unwrap();
        assert_eq!(
            (clusters.classifier.cluster_count(), clusters.count_scores.len()),
            (4, 6),
            "{method:?}"
        );
    }
}

#[test]
fn a_subsampled_fit_is_accurate_and_independent_of_the_thread_count() {
    let (points, truth) = generate_blobs(Mclust.default_sample_size() + 5000, 8.0);
    let fit_with_threads = |thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| fit(Mclust, Some(4), &points).unwrap())
    };
    let clusters = fit_with_threads(1);
    assert!(adjusted_rand_index(&truth, &clusters.labels).unwrap() > 0.999);
    assert!(clusters == fit_with_threads(3));
}

#[test]
fn the_consensus_finds_a_rare_cluster_among_many_points() {
    let (mut points, mut truth) = generate_blobs(20_000, 12.0);
    for row in (0..truth.len()).step_by(248) {
        points[(row, 5)] += 7.0;
        truth[row] = 4;
    }
    let labels = fit(Consensus, Some(5), &points).unwrap().labels;
    let true_positives =
        truth.iter().zip(&labels).filter(|&(&expected, &actual)| expected == 4 && actual == 4);
    assert!(
        true_positives.count() >= 76 && labels.iter().filter(|&&label| label == 4).count() < 90
    );
}

#[test]
fn the_consensus_selects_few_clusters_for_few_points() {
    let params = ClusterParams::default().method(Consensus);
    assert!(
        params
            .fit(generate_blobs(27, 0.0).0.view(), &Context::default())
            .unwrap()
            .classifier
            .cluster_count()
            < 6
    );
}

#[test]
fn distant_clusters_constant_columns_and_duplicate_points_are_handled() {
    let (mut distant, truth) = generate_blobs(200, 1e5);
    distant.column_mut(5).fill(3.0);
    let duplicates =
        Array2::from_shape_fn((200, 2), |(row, column)| ((row % 4) >> column & 1) as f32);
    for method in METHODS {
        for points in [&distant, &duplicates] {
            let clusters = fit(method, Some(4), points).unwrap();
            assert_eq!(clusters.labels, truth, "{method:?}");
        }
        assert_eq!(
            fit(method, Some(2), &Array2::ones((9, 3))).unwrap().labels,
            [0; 9],
            "{method:?}"
        );
        assert_eq!(fit(method, Some(1), &array![[1.0]]).unwrap().labels, [0], "{method:?}");
    }
}

#[test]
fn invalid_input_gives_typed_errors() {
    let points = array![[0.0], [1.0], [f32::NAN]];
    assert_eq!(fit(Mclust, Some(2), &points), Err(ClusterError::NotFinite(2)));
    let points = array![[0.0], [1.0]];
    for count in [0, 3] {
        assert_eq!(
            fit(Kmeans, Some(count), &points),
            Err(ClusterError::InvalidCount { count, point_count: 2, max_count: 2 })
        );
    }
    assert_eq!(fit(Kmeans, None, &points), Err(ClusterError::NoValidCount(2, 7)));
    let error =
        fit(Kmeans, Some(2), &points).unwrap().classifier.classify(array![[0.0, 1.0]].view());
    assert_eq!(error, Err(ClusterError::DimensionMismatch { actual: 2, expected: 1 }));
}
