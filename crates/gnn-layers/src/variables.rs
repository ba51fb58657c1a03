//! Sources of a layer's parameters: seeded variables for training, and stored weights for inference.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::{DType, Device, Result, Shape, Tensor, Var, bail};
use candle_nn::VarBuilder;
use candle_nn::var_builder::SimpleBackend;
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tissuegraph_data::Rng;

use crate::convert::{to_array, to_tensor};
use crate::init::sample_values;

/// Named trainable variables, like [`candle_nn::VarMap`] but deterministic: initial values are sampled on the
/// host from one random stream, and variables are listed in order of creation. Clones share the variables.
///
/// One constructor builds a network for training and for inference:
///
/// ```
/// use tissuegraph_data::Seed;
/// use tissuegraph_gnn_layers::candle_core::Device::Cpu;
/// use tissuegraph_gnn_layers::{Gcn, SeededVarMap};
///
/// let variables = SeededVarMap::new(Seed(0).rng("weights"));
/// let trainable = Gcn::new(100, 8, variables.var_builder(&Cpu).pp("encoder"))?;
///
/// let weights = variables.to_weights()?;
/// let restored = Gcn::new(100, 8, weights.var_builder(&Cpu)?.pp("encoder"))?;
/// assert_eq!(restored.weight().to_vec2::<f32>()?, trainable.weight().to_vec2::<f32>()?);
/// # Ok::<(), tissuegraph_gnn_layers::candle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SeededVarMap(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    rng: Rng,
    variables: Vec<(String, Var)>,
}

impl State {
    fn find_variable(&self, name: &str) -> Option<&Var> {
        self.variables.iter().find(|(key, _)| key == name).map(|(_, variable)| variable)
    }
}

impl SeededVarMap {
    /// An empty map that samples initial values from `rng`.
    pub fn new(rng: Rng) -> Self {
        Self(Arc::new(Mutex::new(State { rng, variables: Vec::new() })))
    }

    /// A builder of `f32` variables on `device`. It creates a variable when its name is first requested.
    pub fn var_builder(&self, device: &Device) -> VarBuilder<'static> {
        VarBuilder::from_backend(Box::new(self.clone()), DType::F32, device.clone())
    }

    /// The variables in order of creation.
    pub fn all_vars(&self) -> Vec<Var> {
        self.lock_state().variables.iter().map(|(_, variable)| variable.clone()).collect()
    }

    /// Copies the current values of the variables to the host.
    ///
    /// # Errors
    /// If a variable is not an `f32` matrix.
    pub fn to_weights(&self) -> Result<Weights> {
        let copy = |(name, variable): &(String, Var)| Ok((name.clone(), to_array(variable)?));
        self.lock_state().variables.iter().map(copy).collect::<Result<_>>().map(Weights)
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SimpleBackend for SeededVarMap {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        init: candle_nn::Init,
        dtype: DType,
        device: &Device,
    ) -> Result<Tensor> {
        let mut state = self.lock_state();
        if let Some(variable) = state.find_variable(name) {
            if variable.shape() != &shape {
                bail!("variable {name}: expected shape {shape:?}, got {:?}", variable.shape());
            }
            return Ok(variable.as_tensor().clone());
        }
        let values = sample_values(init, &shape, &mut state.rng);
        let variable =
            Var::from_tensor(&Tensor::from_vec(values, shape, device)?.to_dtype(dtype)?)?;
        state.variables.push((name.to_owned(), variable.clone()));
        Ok(variable.into_inner())
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        match self.lock_state().find_variable(name) {
            Some(variable) => Ok(variable.as_tensor().clone()),
            None => bail!("variable {name} does not exist; create it with `get` and a shape"),
        }
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.lock_state().find_variable(name).is_some()
    }
}

/// A network's weight matrices by name, as serialisable data. [`SeededVarMap`] has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(pub BTreeMap<String, Array2<f32>>);

impl Weights {
    /// A builder that returns these weights as constants on `device`. It fails for any other name or shape.
    ///
    /// # Errors
    /// If `device` cannot allocate the weights.
    pub fn var_builder(&self, device: &Device) -> Result<VarBuilder<'static>> {
        let tensors = self
            .0
            .iter()
            .map(|(name, values)| Ok((name.clone(), to_tensor(values.view(), device)?)));
        Ok(VarBuilder::from_tensors(tensors.collect::<Result<_>>()?, DType::F32, device))
    }
}

#[cfg(test)]
mod tests {
    use tissuegraph_data::Seed;

    use super::*;
    use crate::Init;

    #[test]
    fn variables_are_sampled_and_listed_in_order_of_creation() -> Result<()> {
        let variables = SeededVarMap::new(Seed(3).rng("test"));
        let builder = variables.var_builder(&Device::Cpu);
        let inits =
            [("c", Init::Uniform(0.3)), ("a", Init::Normal(2.0)), ("b", Init::Uniform(1.0))];
        for (name, init) in inits.iter().chain(&inits) {
            builder.get_with_hints((4, 3), name, (*init).into())?;
        }
        assert_eq!(variables.all_vars().len(), inits.len());
        let mut rng = Seed(3).rng("test");
        for (variable, (_, init)) in variables.all_vars().iter().zip(inits) {
            assert_eq!(
                to_array(variable)?,
                to_array(&*init.draw((4, 3), &mut rng, &Device::Cpu)?)?
            );
        }
        assert!(builder.get((3, 4), "a").is_err());
        Ok(())
    }

    #[test]
    fn candle_layers_are_seeded() -> Result<()> {
        let sample_weight = |seed| {
            let builder = SeededVarMap::new(Seed(seed).rng("test")).var_builder(&Device::Cpu);
            to_array(candle_nn::linear(200, 50, builder)?.weight())
        };
        assert_eq!(sample_weight(0)?, sample_weight(0)?);
        assert_ne!(sample_weight(0)?, sample_weight(1)?);
        // Kaiming initialisation has the standard deviation sqrt(2 / fan_in).
        assert!((sample_weight(0)?.std(0.0) - 0.1).abs() < 0.005);
        Ok(())
    }
}
