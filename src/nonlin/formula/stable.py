"""Textbook spellings, and equal forms that keep their digits. `rewriting` has the syntax."""

from nonlin.formula.rewriting import Rules

# Rules apply from the leaves up, so later ones match what earlier ones have made.
_STABLE = """
    exp(u) - 1 -> expm1(u);  1 - exp(u) -> -expm1(u);  a*exp(u) - a -> a*expm1(u)
    v + exp(u) - 1 -> v + expm1(u)
    log(1 + u) -> log1p(u);  log(1 - u) -> log1p(-u)
    log1p(exp(u)) -> softplus(u);  log1p(-exp(u)) -> log1mexp(-u);  log(-expm1(u)) -> log1mexp(-u)
    max(u, 0) + softplus(-abs(u)) -> softplus(u);  relu(u) + softplus(-abs(u)) -> softplus(u)
    u - softplus(u) -> -softplus(-u);  softplus(u) - u -> softplus(-u)
    log(sigmoid(u)) -> -softplus(-u)

    v/(1 + exp(u)) -> v*sigmoid(-u);  (1 + exp(u))^-1 -> sigmoid(-u)
    v/(1 + exp(u))^2 -> v*sigmoid(-u)*sigmoid(-u)
    exp(u)*sigmoid(-u) -> sigmoid(u);  v*exp(u)*sigmoid(-u) -> v*sigmoid(u)
    1 - sigmoid(u) -> sigmoid(-u)

    (exp(u) - exp(-u))/(exp(u) + exp(-u)) -> tanh(u);  expm1(u)*sigmoid(-u) -> tanh(0.5*u)
    2*sigmoid(u) - 1 -> tanh(0.5*u);  sigmoid(u) - 0.5 -> 0.5*tanh(0.5*u)
    1 + tanh(u) -> 2*sigmoid(2*u);  1 - tanh(u) -> 2*sigmoid(-2*u)
    a + a*tanh(u) -> 2*a*sigmoid(2*u)
    1 - tanh(u)^2 -> sech(u)^2;  u - tanh(u) -> tanh_shrink(u)
    log(cosh(u)) -> log1p(2*sinh(0.5*u)^2) if abs(u) < 1 else abs(u) + softplus(-2*abs(u)) - log(2)

    1 + erf(u) -> erfc(-u);  1 - erf(u) -> erfc(u);  a + a*erf(u) -> a*erfc(-u)
    1 - normal_cdf(u) -> normal_cdf(-u)
    1 - cos(u) -> 2*sin(0.5*u)^2

    u/(1 + abs(u)) -> softsign(u);  a*u/(1 + abs(u)) -> a*softsign(u)
    sqrt(1 + u^2) -> hypot1(u);  sqrt(1 + u*u) -> hypot1(u);  u/hypot1(u) -> isru(u)
    u + hypot1(u) -> squareplus(2*u);  u + sqrt(u^2 + 4) -> 2*squareplus(u)
    log(squareplus(u)) -> asinh(0.5*u)
    m*u/n -> m/n*u
"""

# For after differentiation: these are better to compute, but their derivatives would not be.
_FINAL = """
    tanh(softplus(u)) -> sigmoid(u)*(1 + sigmoid(-u))/(1 + sigmoid(-u)^2)
    sech(softplus(u)) -> 2*sigmoid(-u)/(1 + sigmoid(-u)^2)
    sech2(softplus(u)) -> (2*sigmoid(-u)/(1 + sigmoid(-u)^2))^2
    hypot1(u) - 1 -> u*(u/(hypot1(u) + 1))
    m*u*v/n -> m/n*u*v;  1 + 2*cos(u)*sin(u) -> (sin(u) + cos(u))^2
    sech(u)^2 -> sech2(u);  a*u^2 -> a*u*u
"""

stabilise = Rules(_STABLE)
stabilise_numbers = Rules(_STABLE, folding=True)
before_differentiating = Rules("sech(u)^2 -> sech2(u)")  # which then needs no sech
finalise = Rules(_FINAL, folding=True)
