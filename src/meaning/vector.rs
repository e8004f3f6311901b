//! What a text means, as a direction in space.

pub const DIMENSIONS: usize = 384;

/// A byte for each component is a quarter of the model's output, and changes a cosine by about 0.001.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub components: [i8; DIMENSIONS],
    /// Multiplied by this, the components have a length of one.
    pub scale: f32,
}

impl Vector {
    pub fn new(direction: &[f32; DIMENSIONS]) -> Self {
        let largest = direction.iter().fold(f32::MIN_POSITIVE, |most, it| it.abs().max(most));
        let components = direction.map(|it| (it / largest * f32::from(i8::MAX)).round() as i8);
        let length = (dot(&components, &components).max(1) as f32).sqrt();
        Self { components, scale: length.recip() }
    }

    /// From -1 to 1. Unrelated texts are near 0.
    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.components, &other.components) as f32 * self.scale * other.scale
    }
}

fn dot(one: &[i8; DIMENSIONS], other: &[i8; DIMENSIONS]) -> i32 {
    one.iter().zip(other).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_hardly_changes_a_cosine() {
        let mut random = fastrand::Rng::with_seed(17);
        let exact_dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        for noise in [0.0, 0.5, 2.0, 50.0] {
            let a: [f32; DIMENSIONS] = std::array::from_fn(|_| random.f32() - 0.5);
            let b = a.map(|it| it + noise * (random.f32() - 0.5));
            let exact = exact_dot(&a, &b) / (exact_dot(&a, &a) * exact_dot(&b, &b)).sqrt();
            assert!((Vector::new(&a).cosine(&Vector::new(&b)) - exact).abs() < 0.002);
        }
    }
}
