"""How a control compares with the one that a step has lost. Start with `grade`."""

from store.repair.matching._change import actions as actions
from store.repair.matching._exclusions import another_record as another_record
from store.repair.matching._exclusions import was_there as was_there
from store.repair.matching._grading import grade as grade
from store.repair.matching._grading import is_a_namesake as is_a_namesake
from store.repair.matching._grading import meaning_of as meaning_of
from store.repair.matching._grading import old_control as old_control
from store.repair.matching._grading import rank as rank
from store.repair.matching._meaning import compare as compare
from store.repair.matching._roles import COMMANDS as COMMANDS
from store.repair.matching._roles import CONTROLS as CONTROLS
from store.repair.matching._roles import SWITCHES as SWITCHES
from store.repair.matching._roles import TEXT_FIELDS as TEXT_FIELDS
from store.repair.matching._roles import declines as declines
from store.repair.matching._roles import only_agrees as only_agrees
from store.repair.matching._roles import says as says
from store.repair.matching._sameness import SAME_REGION as SAME_REGION
from store.repair.matching._sameness import anchor as anchor
from store.repair.matching._sameness import nearness as nearness
from store.repair.matching._sameness import same_mark as same_mark
from store.repair.matching._sameness import traits as traits
from store.repair.matching._words import tokens as tokens
from store.repair.matching._words import words as words
