//! A run's charts.

use harness_tuner_search::{Estimate, Interval};
use serde::Serialize;

use super::chart::{Axis, Chart, Kind, Point, Series};
use crate::console::wording::{count, percent, usd};
use crate::report::{Arm, Measured, Night, Summary};
use crate::search::Findings;
use crate::study::CostUnit;

/// Charts that share a legend.
#[derive(Serialize)]
pub(super) struct Figure {
    charts: Vec<Chart>,
    legend: Vec<(Kind, &'static str)>,
}

#[derive(Clone, Copy)]
enum Measure {
    Success,
    Cost(CostUnit),
}

impl Measure {
    fn title(self) -> &'static str {
        match self {
            Self::Success => "Success",
            Self::Cost(CostUnit::Tokens) => "Tokens a task",
            Self::Cost(CostUnit::Usd) => "Money a task",
        }
    }

    fn writer(self) -> fn(f64) -> String {
        match self {
            Self::Success => percent,
            Self::Cost(CostUnit::Usd) => |value| if value > 0.0 { usd(value) } else { "0".into() },
            Self::Cost(CostUnit::Tokens) => |tokens| match tokens {
                1e6.. => format!("{}M", (tokens / 1e5).round() / 10.0),
                1e4.. => format!("{}k", (tokens / 1e2).round() / 10.0),
                _ => count(tokens),
            },
        }
    }

    fn estimated(self, estimate: &Estimate) -> Interval {
        if matches!(self, Self::Success) { estimate.success } else { estimate.cost }
    }

    fn measured(self, row: &Measured) -> Option<Point> {
        let value = match self {
            Self::Success => row.success,
            Self::Cost(CostUnit::Tokens) => row.tokens_per_task?,
            Self::Cost(CostUnit::Usd) => row.usd_per_task?,
        };
        Some(Point::exact(row.iteration.into(), value))
    }

    fn tested(self, x: f64, arm: &Arm) -> Option<Point> {
        Some(match (self, arm.tokens_interval) {
            (Self::Success, _) => Point::new(x, arm.success),
            (Self::Cost(CostUnit::Tokens), Some(tokens)) => Point::new(x, tokens),
            (Self::Cost(CostUnit::Tokens), None) => Point::exact(x, arm.tokens_per_task?),
            (Self::Cost(CostUnit::Usd), _) => Point::exact(x, arm.usd_per_task?),
        })
    }

    fn chart(self, x_title: &str, x: &Axis, series: Vec<Series>) -> Chart {
        let points = series.iter().flat_map(|(_, points)| points);
        let y = match self {
            Self::Success => Axis::up_to([1.0], percent),
            // One wide interval must not flatten all the rest.
            Self::Cost(_) => {
                Axis::up_to(points.map(|Point { y, .. }| y.high.min(2.0 * y.value)), self.writer())
            }
        };
        Chart::new([self.title(), x_title], [x, &y], series)
    }
}

/// Success and cost by iteration, and then on the held-out tasks.
pub(super) fn course(summary: &Summary) -> Option<Figure> {
    let findings = summary.search.as_ref()?;
    let name = |place: usize| if place == 0 { "seed".into() } else { place.to_string() };
    let mut x = Axis::places(findings.iterations.len() + 1, 9, name);
    let test = summary.test.as_ref().map(|test| (test, x.append("test")));
    let chart = |measure: Measure| {
        let tried = summary.history.iterations.iter().filter_map(|row| measure.measured(row));
        let best = (1..).zip(&findings.iterations).map(|(iteration, best): (u32, _)| {
            Point::new(iteration.into(), measure.estimated(&best.estimate))
        });
        let mut series = vec![(Kind::Best, best.collect()), (Kind::Tried, tried.collect())];
        if let Some((test, place)) = test {
            for (kind, arm, side) in
                [(Kind::Seed, &test.seed, -1.0), (Kind::Frozen, &test.frozen, 1.0)]
            {
                let point = measure.tested(place + side * x.span() / 22.0, arm);
                let named = |point: Point| point.clone().labelled(measure.writer()(point.y.value));
                series.push((kind, point.map(named).into_iter().collect()));
            }
        }
        measure.chart("Iteration", &x, series)
    };
    let mut legend =
        vec![(Kind::Best, "Best so far, estimated"), (Kind::Tried, "Mean of all tried")];
    if test.is_some() {
        legend.extend([(Kind::Seed, "Seed, held out"), (Kind::Frozen, "Frozen, held out")]);
    }
    Some(Figure {
        charts: [Measure::Success, Measure::Cost(findings.unit)].map(chart).into(),
        legend,
    })
}

/// The frontier's points carry the numbers that `freeze --point` takes.
pub(super) fn frontier(findings: &Findings) -> Option<Figure> {
    let cost = Measure::Cost(findings.unit);
    let at = |estimate: &Estimate| Point::new(estimate.cost.value, estimate.success);
    let numbered = (1..).zip(&findings.frontier);
    let mut points: Vec<_> = numbered
        .map(|(number, point): (u32, _)| at(&point.estimate).labelled(number.to_string()))
        .collect();
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    // Every estimate is relative to the seed, so any of them places it.
    let any = findings.frontier.first()?.estimate;
    let seed = Point::exact(
        any.cost.value / any.cost_ratio.value.max(f64::MIN_POSITIVE),
        any.success.value - any.success_change.value,
    );
    let frozen: Vec<_> = findings.winner.iter().map(|winner| at(&winner.estimate)).collect();
    let x = Axis::up_to(
        points.iter().chain(&frozen).chain([&seed]).map(|point| point.x),
        cost.writer(),
    );
    let mut legend = vec![(Kind::Best, "Frontier"), (Kind::Seed, "Seed")];
    legend.extend(findings.winner.as_ref().map(|_| (Kind::Frozen, "Frozen")));
    let series = vec![(Kind::Best, points), (Kind::Seed, vec![seed]), (Kind::Frozen, frozen)];
    Some(Figure { charts: vec![Measure::Success.chart(cost.title(), &x, series)], legend })
}

/// The held-out tests of a study's runs, in order.
pub(super) fn trend(nights: &[Night]) -> Figure {
    let day = |place: usize| nights[place].started_at.get(5..10).unwrap_or_default().into();
    let x = Axis::places(nights.len(), 6, day);
    let chart = |measure: Measure| {
        let arm = |kind, side: f64| {
            let points = (0..).zip(nights).filter_map(|(place, night): (u32, _)| {
                let arm = if kind == Kind::Seed { &night.seed } else { &night.frozen };
                measure.tested(f64::from(place) + side, arm)
            });
            (kind, points.collect())
        };
        measure.chart(
            "Run, by month and day",
            &x,
            vec![arm(Kind::Seed, -0.1), arm(Kind::Frozen, 0.1)],
        )
    };
    Figure {
        charts: [Measure::Success, Measure::Cost(CostUnit::Tokens)].map(chart).into(),
        legend: vec![(Kind::Seed, "Seed"), (Kind::Frozen, "Frozen")],
    }
}
