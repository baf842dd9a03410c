// One form of real widgets. "Send" posts what each of them holds.
import * as Dialog from "@radix-ui/react-dialog";
import * as Menu from "@radix-ui/react-dropdown-menu";
import { AllCommunityModule, ModuleRegistry, createGrid } from "ag-grid-community";
import flatpickr from "flatpickr";
import "flatpickr/dist/flatpickr.css";
import IMask from "imask";
import Quill from "quill";
import "quill/dist/quill.snow.css";
import { createRoot } from "react-dom/client";
import Select from "react-select";

const form = {}, byId = (id) => document.getElementById(id);
const options = (...names) => names.map((name) => ({ value: name, label: name }));
const floating = { background: "white", border: "1px solid", padding: 8, zIndex: 9 };

byId("out").insertAdjacentHTML("beforebegin", `<div id="react"></div>
  <label>Day <input id="day"></label> <label>Phone <input id="phone"></label>
  <div id="editor" style="height: 60px"></div><div id="grid" style="height: 170px"></div>
  <button id="send">Send</button>`);

createRoot(byId("react")).render(<>
  <Select aria-label="Fruit" id="fruit" options={options("Apple", "Damson", "Quince")} onChange={(one) => (form.fruit = one.value)} />
  <Select aria-label="Tags" id="tags" isMulti options={options("Red", "Ripe", "Sour")} onChange={(all) => (form.tags = all.map((one) => one.value))} />
  <Menu.Root>
    <Menu.Trigger>Priority</Menu.Trigger>
    <Menu.Portal><Menu.Content style={floating}>
      {["Low", "High"].map((name) => <Menu.Item key={name} onSelect={() => (form.priority = name)}>{name}</Menu.Item>)}
    </Menu.Content></Menu.Portal>
  </Menu.Root>
  <Dialog.Root>
    <Dialog.Trigger>Add a note</Dialog.Trigger>
    <Dialog.Portal><Dialog.Content aria-describedby={undefined} style={{ ...floating, position: "fixed", top: 99, left: 99 }}>
      <Dialog.Title>Note</Dialog.Title>
      <input aria-label="Text" onChange={(event) => (form.note = event.target.value)} />
      <Dialog.Close>Keep</Dialog.Close>
    </Dialog.Content></Dialog.Portal>
  </Dialog.Root>
</>);

flatpickr(byId("day"), { defaultDate: "2024-03-01" });
const phone = IMask(byId("phone"), { mask: "(000) 000-00", lazy: false });
const editor = new Quill(byId("editor"), { theme: "snow", modules: { toolbar: ["bold", "italic"] } });

ModuleRegistry.registerModules([AllCommunityModule]);
createGrid(byId("grid"), {
  rowData: Array.from({ length: 500 }, (_, n) => ({ crate: `Crate ${n}` })),
  columnDefs: [
    { field: "crate" },
    { headerName: "Action", cellRenderer: ({ data }) => Object.assign(document.createElement("button"), { textContent: "Pick", onclick: () => (form.crate = data.crate) }) },
  ],
});

byId("send").onclick = () =>
  did(JSON.stringify({ ...form, day: byId("day").value, phone: phone.unmaskedValue, text: editor.getSemanticHTML().replaceAll("&nbsp;", " ") }));
