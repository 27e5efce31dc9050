//! Budgets: a turn's worst case is reserved against every budget over it before the request is sent.

use super::{Step, agenda::Ticket};
use crate::{
    Budget, Code, Event, Failure, MemberId, Millis, Refusal, ReportStatus, RunStatus, State, Usage,
    budget::Part,
    state::{Account, Payer},
};

/// Whether a turn can be reserved.
pub(super) enum Fit {
    Yes,
    /// Not until reservations against this budget are settled.
    Held(Payer),
    /// Not ever, under this budget.
    Spent(Payer),
}

impl State {
    /// The budgets over a member, nearest first.
    fn budgets_over(&self, id: MemberId) -> impl Iterator<Item = (Payer, Budget, &Account)> {
        let own = self.lineage(id).filter_map(|id| Some((Payer::Member(id), self.budget_of(id)?, &self[id].account)));
        own.chain([(Payer::Run(self.run.id), self.run_budget(), &self.run.account)])
    }

    pub(super) fn run_deadline(&self) -> Option<Millis> {
        deadline(self.run_budget(), &self.run.account)
    }

    pub(super) fn time_deadline(&self, id: MemberId) -> Option<Millis> {
        deadline(self.budget_of(id)?, &self[id].account)
    }

    /// The outermost budget over a member that what is really spent leaves too small for `need`.
    pub(super) fn short_of(&self, id: MemberId, need: Usage) -> Option<Payer> {
        self.budgets_over(id)
            .filter(|(_, budget, account)| !budget.covers(account.spent + need))
            .last()
            .map(|found| found.0)
    }

    fn whose(&self, payer: Payer) -> String {
        match payer {
            Payer::Run(_) => "the run's budget".into(),
            Payer::Member(id) => format!("the budget of {}", self[id].name),
        }
    }

    /// Says which part of a budget can't cover `need`.
    fn shortfall(&self, id: MemberId, payer: Payer, need: Usage) -> String {
        let short = self
            .budgets_over(id)
            .filter(|found| found.0 == payer)
            .flat_map(|(_, budget, account)| budget.parts(account.spent, Millis(0)).zip(budget.parts(need, Millis(0))));
        let said =
            short.filter(|(spent, need)| spent.used.saturating_add(need.used) > spent.limit).map(|(spent, need)| {
                let (limit, used, need) = (spent.show(spent.limit), spent.show(spent.used), spent.show(need.used));
                format!("{} is {limit}; {used} spent, and the next turn needs up to {need}", self.whose(payer))
            });
        said.take(1).collect()
    }
}

fn deadline(budget: Budget, account: &Account) -> Option<Millis> {
    let since = account.since?;
    Some(since + budget.time_ms?.since(account.time(since)))
}

impl Step<'_> {
    pub(super) fn fit(&self, ticket: Ticket, need: Usage) -> Fit {
        let mut fit = Fit::Yes;
        for (payer, budget, account) in self.budgets_over(ticket.member) {
            let fits = budget.covers(account.spent + account.reserved + need);
            if !fits && account.reserved.turns == 0 {
                fit = Fit::Spent(payer);
            } else if (!fits || self.agenda.is_behind(ticket, payer)) && matches!(fit, Fit::Yes) {
                fit = Fit::Held(payer);
            }
        }
        fit
    }

    /// Refuses work whose first turn, `need`, no budget over `under` could ever cover.
    ///
    /// If the run is about to stop for its budget in any case, the work is accepted, so that a raise loses nothing.
    pub(super) fn check_affordable(
        &self,
        caller: Option<MemberId>,
        under: MemberId,
        need: Usage,
    ) -> Result<(), Refusal> {
        let stops = |id| matches!(self.short_of(id, self.next_turn(id, 0).reserved), Some(Payer::Run(_)));
        match self.short_of(under, need) {
            Some(payer) if !caller.is_some_and(stops) => {
                Code::BudgetExceeded.refuse(self.shortfall(under, payer, need))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn out_of_budget(&mut self, id: MemberId, payer: Payer, need: Usage) {
        self.exhaust(payer, self.shortfall(id, payer, need));
    }

    /// The time of a member's budget, or of the run's, is up.
    pub(super) fn out_of_time(&mut self, id: Option<MemberId>) {
        let payer = id.map_or(Payer::Run(self.run.id), Payer::Member);
        let time = id.map_or(Some(self.run_budget()), |id| self.budget_of(id)).and_then(|budget| budget.time_ms);
        let time = std::time::Duration::from(time.unwrap_or_default());
        self.exhaust(payer, format!("{} allows {time:?} of time, which is spent", self.whose(payer)));
    }

    fn exhaust(&mut self, payer: Payer, message: String) {
        let error = Failure::new("budget_exhausted", message);
        match payer {
            Payer::Run(_) => self.stop_run(RunStatus::BudgetExhausted, error),
            Payer::Member(id) => self.fail(id, ReportStatus::BudgetExhausted, error),
        }
    }

    /// A notice for each budget over a member that has come to be 80% spent since it was last told, or has ceased to be.
    pub(super) fn budget_news(&self, id: MemberId) -> Vec<(Event, String)> {
        let nearly_spent = |part: &Part| u128::from(part.used) * 5 >= u128::from(part.limit) * 4;
        let tight = Vec::from_iter(self.budgets_over(id).filter_map(|(payer, budget, account)| {
            Some((payer, budget.parts(account.spent, account.time(self.clock())).find(nearly_spent)?))
        }));
        let name = |payer| if let Payer::Member(payer) = payer { Some(self[payer].name.clone()) } else { None };
        let warnings = tight.iter().filter(|(payer, _)| !self[id].warned.contains(payer)).map(|&(payer, part)| {
            let (whose, used, limit) = (self.whose(payer), part.show(part.used), part.show(part.limit));
            (
                Event::BudgetWarned { payer: name(payer) },
                format!("Wrap up now: {whose} is nearly spent ({used} of {limit})."),
            )
        });
        let eased = self[id].warned.iter().filter(|warned| !tight.iter().any(|(payer, _)| payer.is_like(**warned)));
        let eased = eased.map(|&payer| {
            (
                Event::BudgetEased { payer: name(payer) },
                format!("No need to hurry: {} has room again.", self.whose(payer)),
            )
        });
        warnings.chain(eased).collect()
    }
}
