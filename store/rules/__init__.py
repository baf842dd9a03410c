"""What a repair may do, and whether a run makes a version. The rules read only their arguments.

The modules here judge from version 2 on. `_v1` is frozen, and is reached only through `rules_of`.
"""

from store.rules._blocking import blocked_by as blocked_by
from store.rules._blocking import move_key as move_key
from store.rules._blocking import target_key as target_key
from store.rules._case import ANY_CHANGE as ANY_CHANGE
from store.rules._case import Archive as Archive
from store.rules._case import BlockedChange as BlockedChange
from store.rules._case import Case as Case
from store.rules._case import Head as Head
from store.rules._case import Outcome as Outcome
from store.rules._case import Past as Past
from store.rules._case import Rejection as Rejection
from store.rules._case import UndoneDefinition as UndoneDefinition
from store.rules._edits import assert_proposable as assert_proposable
from store.rules._guard import assert_attempt as assert_attempt
from store.rules._guard import assert_only_targets as assert_only_targets
from store.rules._guard import assert_repairable as assert_repairable
from store.rules._guard import assert_target_repair as assert_target_repair
from store.rules._guard import by_position as by_position
from store.rules._guard import patch_target as patch_target
from store.rules._guard import values_at as values_at
from store.rules._guard import why_unrepairable as why_unrepairable
from store.rules._outcome import decide as decide
from store.rules._outline import outline as outline
from store.rules._traits import Traits as Traits
from store.rules._verdict import candidate_of as candidate_of
from store.rules._verdict import judge as judge
from store.rules._verdict import judge_edit_outline as judge_edit_outline
from store.rules._verdict import judge_outline as judge_outline
from store.rules._verdict import postconditions_of as postconditions_of
from store.rules._verdict import unverifiable as unverifiable
from store.rules._versions import rules_of as rules_of
