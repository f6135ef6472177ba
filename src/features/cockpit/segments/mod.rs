//! The segments that only read what pi, or the machine, already knows.

mod activity;
mod clock;
mod context;
mod cost;
mod model;
mod place;
mod tokens;

use crate::api::events::BudgetChanged;
use crate::api::{Context, Declare, Event, Feature};
use crate::pi::protocol::Pressure;

#[derive(Default)]
pub struct Segments {
    alert: cost::Alert,
    budget: Pressure,
}

impl Feature for Segments {
    fn declare(declare: &mut Declare<Self>) {
        let groups = [
            model::segments,
            activity::segments,
            place::segments,
            tokens::segments,
            cost::segments,
            context::segments,
            clock::segments,
        ];
        groups.into_iter().flat_map(|segments| segments()).for_each(|segment| declare.segment(segment));
        declare.settings::<cost::AlertSettings>("powerline");
        declare.settings::<cost::Rates>("wishcraft");
        declare.on(|segments, BudgetChanged(pressure), _| segments.budget = *pressure);
        declare.check(|_, cx| cost::check(cx));
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::Entries(_) = event {
            self.alert.check(cx);
        }
    }
}
