name: note
params:
  title: {default: Minutes}
steps:
  - {action: goto, url: "http://127.0.0.1:8765/notes.html"}
  - {action: fill, target: {role: textbox, name: Title}, value: "{{title}}"}
  - action: click
    target: {role: button, name: Save}
    expect: [{text: Your notes were updated}]
