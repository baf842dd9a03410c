"""The text that conditions and targets read is the text that a person sees."""

import re
from collections import Counter

import pytest

from store.browser._script import RECORDER_MODULES, source
from tests.builders import DONE, click

BOX = "style='display: inline-block'"
APART = {
    "buttons": "<button>Save</button><button>Delete</button>",
    "wrapped buttons": "<span><button>Save</button></span><span><button>Delete</button></span>",
    "a word and a button": "Save<button>Delete</button>",
    "input buttons": "<input type=button value=Save><input type=submit value=Delete>",
    "links in a sentence": "Now <a href=/a>Save</a><a href=/b>Delete</a> it",
    "tabs": "<span role=tab>Save</span><span role=tab>Delete</span>",
    "labels": "<label>Save</label><label>Delete</label>",
    "words around a box": "Save<input type=checkbox>Delete",
    "inline blocks": f"<span {BOX}>Save</span><span {BOX}>Delete</span>",
    "badges": "<span style='padding: 0 4px'>Save</span><span>Delete</span>",
    "cells": "<table><tr><td>Save<td>Delete</table>",
    "a shadow root": "<p><template shadowrootmode=open><button>Save</button><slot></slot></template>Delete</p>",
}


@pytest.mark.parametrize("case", APART)
def test_a_text_does_not_run_on_into_the_next_box(task, case):
    within = {"role": "main"}
    task.add(
        expect=[
            {"text": "Save Delete"},
            {"no_text": "Saved"},
            {"no_text": "Saved", "within": within},
            {"hidden": {"role": "main", "selector": 'main >> has-text="saved"i'}},
            {"visible": {"selector": 'text="delete"i'}},
        ]
    )
    task.passes(f"<main>{APART[case]}</main>")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<b>Sa</b>v<i>ed</i>", "Saved"),
        ("<mark style='padding: 2px'>Sav</mark><span>ed</span>", "Saved"),
        ("".join(f"<span {BOX}>{letter}</span>" for letter in "Saved"), "Saved"),
        ("The group “<a href=/>Editors</a>” was added.", "The group “Editors” was added."),
        ("<code style='padding: 2px'>Buffer</code>s", "Buffers"),
        ("<a href=/>문서</a>가 저장됨", "문서가 저장됨"),
        (f"$<span {BOX}>19</span><span {BOX}>.90</span> (<button>undo</button>)", "$19.90 (undo)"),
        ("<span style='text-transform: capitalize'><b>a</b>ll don't go</span>", "All Don't Go"),
        ("<span lang=tr style='text-transform: uppercase'>iyi</span>", "İYİ"),
        ("a<span hidden>b</span><span style='visibility: hidden'>c</span><br>d", "a d"),
        ("<details><summary>More</summary>folded</details><textarea>typed</textarea>", "More"),
        ("<x-a><template shadowrootmode=open>1 <slot></slot> 3</template>2</x-a>", "1 2 3"),
    ],
)
def test_a_word_and_its_punctuation_stay_whole(task, html, text):
    task.add({"action": "read", "target": {"role": "main"}, "into": "seen"})
    assert task.passes(f"<main>{html}</main>").record.outputs == {"seen": text}


def test_a_whole_text_is_found_as_the_markup_has_it_too(task):
    wholes = [{"text": "Inbox 4"}, {"text": "Inbox4"}, {"selector": 'text="inbox4"i'}]
    task.add(expect=[{"visible": each} for each in wholes])
    task.passes("<p>Inbox<span style='margin: 3px'>4</span></p>")


@pytest.mark.parametrize(
    ("name", "is_an_error"),
    [
        ("data-[error=true]:text-red-600", False),
        ("aria-invalid:ring-2", False),
        ("peer-invalid:underline", False),
        ("hover:text-danger", False),
        ("[&.error]:font-bold", False),
        ("group/error", False),
        ("text-danger", True),
        ("md:p-2 field-error", True),
        ("text-[color:var(--error)]", True),
    ],
)
def test_only_a_class_that_applies_now_makes_a_text_an_error(task, name, is_an_error):
    task.add(click("Save", expect=DONE))
    page = f"""<button onclick="later(0, '<p class=&quot;{name}&quot;>Town</p>')">Save</button>"""
    assert (task.run(page).record.diagnosis.kind == "form_error") == is_an_error


@pytest.mark.quick
def test_no_script_hides_a_function_of_another():
    """The scripts share one scope, in which the later of two functions wins without a word."""
    whole = source(*RECORDER_MODULES, "engine")
    names = Counter(re.findall(r"^(?:async )?(?:function\*?|const|let) (\w+)", whole, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
