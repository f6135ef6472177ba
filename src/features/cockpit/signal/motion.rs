//! How the rail glows while the agent works. Each effect is a pure function of place and time.

use std::f32::consts::TAU;

use crate::ui::theme::Effect;

#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    /// Periods of the theme since the run began.
    pub cycles: f32,
    /// Periods since the agent last changed what it was doing.
    pub since_event: f32,
    /// How fast text is arriving, from 0 to 1.
    pub energy: f32,
}

/// The glow, from 0 to 1, of cell `x` of a rail `length` cells long.
pub fn glow(effect: Effect, x: usize, length: usize, moment: Moment) -> f32 {
    let Moment { cycles, since_event, energy } = moment;
    let (x, length) = (x as f32, length.max(1) as f32);
    let (along, phase) = (x / length, cycles.fract());
    let wave = |turns: f32| 0.5 - 0.5 * (turns * TAU).cos();
    let near = |centre: f32, reach: f32| (1.0 - (x - centre).abs() / reach).max(0.0);
    let glow = match effect {
        Effect::Breathe => wave(phase) * (1.0 - along).powf(0.7),
        Effect::Stitch => {
            let head = phase * (length + 12.0);
            if (head - 12.0..head).contains(&x) { 0.55 + 0.45 * (x % 2.0) } else { 0.0 }
        }
        Effect::Sweep => near(phase * (length + 24.0) - 12.0, 12.0),
        Effect::Bloom => {
            let age = since_event % 2.0;
            near(age * length, 7.0).max(near(0.0, 4.0) * wave(phase)) * (1.0 - age / 2.0).sqrt()
        }
        Effect::Phases => {
            f32::from(if phase < 0.5 { along < 2.0 * phase } else { along >= 2.0 * phase - 1.0 })
        }
        Effect::Heat => ((since_event * 0.4 + 0.15).min(1.2) - along) * (1.6 + 0.8 * wave(phase + x * 0.37)),
        Effect::Write => f32::from(along < phase) * (0.3 + 0.7 * near(phase * length, 8.0)),
        Effect::Drift => wave(x / 23.0 - phase) * wave(x / 7.0 + phase),
        Effect::Point => near(wave(phase) * (length - 1.0), 3.0),
        Effect::Level => (0.15 + 0.85 * energy) * (0.4 + 0.6 * wave(x / 9.0 - phase)),
    };
    glow.clamp(0.0, 1.0)
}
