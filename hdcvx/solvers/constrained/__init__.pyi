from .constant_penalty import is_penalty_constant as is_penalty_constant
from .feasibility import feasible_features as feasible_features
from .feasibility import refute_fit as refute_fit
from .feasibility import require_open_box as require_open_box
from .pricing import fair_multipliers as fair_multipliers
from .pricing import has_fair_multipliers as has_fair_multipliers
from .simple_form import has_only_bounds as has_only_bounds
from .simple_form import with_bounds as with_bounds
