from ._brief import brief as brief
from ._builtin import built_in as built_in
from ._builtin import likely_heir as likely_heir
from ._builtin import namesakes_of as namesakes_of
from ._builtin import rank as rank
from ._chain import chain as chain
from ._model import ask_a_model as ask_a_model
from ._person import ask_a_person as ask_a_person
