//! Compares each gradient with finite differences, and each GPU kernel with its CPU kernel.

mod cases;

use candle_core::{Device, Result, Tensor, Var};
use cases::{CASES, Case, Sizes};
use tissuegraph_data::{DeviceKind, Seed};

use crate::autograd::find_nodes;
use crate::backend::emulator::emulate;
use crate::{
    AdamParams, Init, SoftAssignment, backward, dot, loss, open_device, to_array, to_tensor,
};

/// Widths below and above a SIMD vector, a GEMM panel and a GPU block, and row counts above one tile.
const BOUNDARY_SIZES: [Sizes; 4] = [
    Sizes { row_count: 5, width: 1 },
    Sizes { row_count: 130, width: 30 },
    Sizes { row_count: 37, width: 131 },
    Sizes { row_count: 700, width: 16 },
];

fn sample_variable(shape: (usize, usize), seed: u64, device: &Device) -> Result<Var> {
    Init::Uniform(1.0).draw(shape, &mut Seed(seed).rng("test"), device)
}

fn sample_inputs(case: &Case, sizes: Sizes, device: &Device) -> Result<Vec<Var>> {
    (case.shapes)(sizes)
        .into_iter()
        .zip(1..)
        .map(|(shape, seed)| sample_variable(shape, seed, device))
        .collect()
}

/// The case's result, and a scalar that depends on all of it.
fn evaluate(case: &Case, sizes: Sizes, inputs: &[Tensor]) -> Result<(Tensor, Tensor)> {
    let output = (case.run)(sizes, inputs)?;
    if output.rank() == 0 {
        return Ok((output.reshape((1, 1))?, loss::affine(&output, 0.7, 0.0)?));
    }
    let probe = dot(&output, &sample_variable(output.dims2()?, 0, output.device())?.detach())?;
    Ok((output, probe))
}

fn to_tensors(variables: &[Var]) -> Vec<Tensor> {
    variables.iter().map(|variable| variable.as_tensor().clone()).collect()
}

#[test]
fn gradients_match_finite_differences() -> Result<()> {
    const STEP: f32 = 2e-3;
    let sizes = Sizes { row_count: 9, width: 5 };
    for case in CASES {
        let variables = sample_inputs(case, sizes, &Device::Cpu)?;
        let gradients = backward(&evaluate(case, sizes, &to_tensors(&variables))?.1)?;
        for (input_index, variable) in variables.iter().enumerate() {
            let gradient = to_array(gradients.get(variable).expect(case.name))?;
            let max_magnitude = gradient.fold(0f32, |max, value| max.max(value.abs()));
            assert!(max_magnitude > 0.0, "{}: input {input_index} has no gradient", case.name);
            for (position, derivative) in gradient.indexed_iter() {
                let evaluate_perturbed = |step: f32| {
                    let (mut inputs, mut values) = (to_tensors(&variables), to_array(variable)?);
                    values[position] += step;
                    inputs[input_index] = to_tensor(values.view(), &Device::Cpu)?;
                    evaluate(case, sizes, &inputs)?.1.to_scalar::<f32>()
                };
                let estimate =
                    (evaluate_perturbed(STEP)? - evaluate_perturbed(-STEP)?) / (2.0 * STEP);
                let is_close = (estimate - derivative).abs() < 0.01 * max_magnitude + 3e-4;
                assert!(
                    is_close,
                    "{}: input {input_index} at {position:?}: expected derivative {estimate}, got {derivative}",
                    case.name
                );
            }
        }
    }
    Ok(())
}

#[test]
fn backward_equals_candle_backward() -> Result<()> {
    let sizes = BOUNDARY_SIZES[1];
    let mut fallback_cases = Vec::new();
    for case in CASES {
        let variables = sample_inputs(case, sizes, &Device::Cpu)?;
        let (_, probe) = evaluate(case, sizes, &to_tensors(&variables))?;
        let (actual, expected) = (backward(&probe)?, probe.backward()?);
        for variable in &variables {
            let [actual, expected] =
                [&actual, &expected].map(|store| store.get(variable).expect(case.name));
            assert_eq!(to_array(actual)?, to_array(expected)?, "{}", case.name);
        }
        fallback_cases.extend(find_nodes(&probe).is_none().then_some(case.name));
    }
    // These cases apply candle operations to tracked tensors.
    assert_eq!(fallback_cases, ["matmul", "view contrast", "neighbour contrast", "DEC"]);
    Ok(())
}

#[test]
fn a_loss_of_weight_zero_has_no_gradient() -> Result<()> {
    let (used, unused) =
        (sample_variable((3, 2), 0, &Device::Cpu)?, sample_variable((3, 2), 1, &Device::Cpu)?);
    let total = loss::weighted_sum([(&dot(&unused, &unused)?, 0.0), (&dot(&used, &used)?, 2.0)])?;
    let gradients = backward(&total)?;
    assert!(gradients.get(&used).is_some() && gradients.get(&unused).is_none());
    Ok(())
}

/// Every operation's results and gradients, and some steps of both optimisers.
fn run_all_operations(device: &Device) -> Result<Vec<(String, ndarray::Array2<f32>)>> {
    let mut results = Vec::new();
    for sizes in BOUNDARY_SIZES {
        let mut record =
            |name: &str, values| results.push((format!("{name} at {sizes:?}"), values));
        for case in CASES {
            let variables = sample_inputs(case, sizes, device)?;
            let (output, probe) = evaluate(case, sizes, &to_tensors(&variables))?;
            record(case.name, to_array(&output)?);
            let gradients = backward(&probe)?;
            for variable in &variables {
                record(
                    &format!("a gradient of {}", case.name),
                    to_array(gradients.get(variable).expect(case.name))?,
                );
            }
        }

        let weight = sample_variable((sizes.row_count, sizes.width), 1, device)?;
        let mut adam = AdamParams::default()
            .learning_rate(0.1)
            .weight_decay(0.01)
            .clip(1.0)
            .optimizer([&weight]);
        let logits = to_array(&*sample_variable((sizes.row_count, sizes.width + 1), 2, device)?)?;
        let mut assignment = SoftAssignment::new(
            logits.view(),
            &*sample_variable((sizes.row_count, 7), 3, device)?,
            0.01,
        )?;
        for step in 0..3 {
            adam.minimize(&dot(&weight, &weight)?)?;
            assignment
                .step(&(sample_variable((sizes.width + 1, 7), step, device)?.detach() * 1e-5)?)?;
        }
        record("Adam", to_array(&weight)?);
        record("pooling", to_array(assignment.pooled())?);
        record("the assignment", assignment.probabilities()?);
    }
    Ok(results)
}

fn assert_matches_cpu(results: Vec<(String, ndarray::Array2<f32>)>) -> Result<()> {
    for ((name, actual), (_, expected)) in
        results.into_iter().zip(run_all_operations(&Device::Cpu)?)
    {
        let tolerance = 1e-6 + 2e-4 * expected.fold(0f32, |max, value| max.max(value.abs()));
        assert!(
            (actual - expected).iter().all(|error| error.abs() <= tolerance),
            "{name} differs from the CPU's"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a C++ compiler"]
fn emulated_gpu_kernels_match_the_cpu() -> Result<()> {
    assert_matches_cpu(emulate(|| run_all_operations(&Device::Cpu))?)
}

#[cfg(any(feature = "cuda", feature = "metal"))]
mod gpu {
    use super::*;

    fn open_gpu() -> Result<Device> {
        open_device(if cfg!(feature = "cuda") { DeviceKind::Cuda } else { DeviceKind::Metal })
    }

    #[test]
    fn matches_the_cpu_and_is_deterministic() -> Result<()> {
        let first = run_all_operations(&open_gpu()?)?;
        assert!(first == run_all_operations(&open_gpu()?)?);
        assert_matches_cpu(first)
    }

    /// Networks are trained on a thread of the pool, and their weights are read by the caller's.
    #[test]
    fn queued_work_is_visible_to_other_threads() -> Result<()> {
        let device = open_gpu()?;
        let (large, weight) =
            (sample_variable((4096, 4096), 0, &device)?, sample_variable((1, 1), 1, &device)?);
        let train = || {
            let mut adam = AdamParams::default().optimizer([&weight]);
            for _ in 0..3 {
                let slow = crate::matmul(&large.detach(), &large.detach())?;
                adam.minimize(&(dot(&slow, &slow)? + dot(&weight, &weight)?)?)?;
            }
            Result::Ok(())
        };
        let (result_sender, result_receiver) = std::sync::mpsc::channel();
        let (release_sender, release_receiver) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let weight = &weight;
            let worker = scope.spawn(move || {
                result_sender.send(train()).ok();
                release_receiver.recv().ok();
                to_array(weight)
            });
            result_receiver.recv().expect("the worker reports")?;
            let main_thread_weight = to_array(weight)?;
            drop(release_sender);
            assert_eq!(main_thread_weight, worker.join().expect("the worker ends")?);
            Ok(())
        })
    }
}

#[test]
#[cfg(not(feature = "cuda"))]
fn an_unavailable_device_names_its_feature() {
    assert!(open_device(DeviceKind::Cuda).unwrap_err().to_string().contains("--features cuda"));
}

#[test]
fn a_wrong_shape_or_type_is_an_error() -> Result<()> {
    let matrix = sample_variable((3, 2), 0, &Device::Cpu)?;
    assert!(crate::matmul(&matrix, &matrix).is_err());
    assert!(crate::normalize_rows(&matrix.to_dtype(candle_core::DType::F64)?).is_err());
    assert!(crate::SparseTensor::from_permutation(&[1, 0], &Device::Cpu)?.matmul(&matrix).is_err());
    Ok(())
}
