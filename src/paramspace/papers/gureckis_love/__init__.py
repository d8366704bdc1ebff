"""Gureckis & Love (2010): direct associations or internal transformations?"""

from paramspace.papers.gureckis_love import learning, rescues, shares, states
from paramspace.papers.lab import Lab


def measure(lab: Lab) -> None:
    main = shares.main_sweeps(lab)
    shares.squared_error(lab)
    lab.claims.append(shares.failing_cells(main["exp1-lasr"]))
    shares.readings(lab)
    chance = learning.repeat_chance(lab)
    learning.best_lasr(lab)
    long = learning.long_srn(lab)
    states.hidden_states(lab, long)
    rescues.variants(lab, main["exp1-srn"], chance)
    rescues.pretraining(lab, main["exp2-srn"])
    rescues.second_order(lab)
