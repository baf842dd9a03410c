name: save-a-note
params:
  site: {default: "SITE"}
steps:
  - {action: goto, url: "{{site}}/"}
  - {action: fill, target: {role: textbox, name: Title}, value: Minutes}
  - action: click
    target: {role: button, name: Save}
    expect: [{text: Your notes were updated}]
