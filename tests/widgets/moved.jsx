// A "Publish" button, and the places where a new release may put it. `window.layout` chooses one.
import * as Alert from "@radix-ui/react-alert-dialog";
import * as Dialog from "@radix-ui/react-dialog";
import * as Menu from "@radix-ui/react-dropdown-menu";
import * as Tabs from "@radix-ui/react-tabs";
import { createRoot } from "react-dom/client";

const floating = { background: "white", border: "1px solid", padding: 8, zIndex: 9 };
const centred = { ...floating, position: "fixed", top: 99, left: 99 };
const backdrop = { position: "fixed", inset: 0, background: "#0006" };
const send = (what) => () => fetch(`/posts/7/${what}`, { method: "POST" }).then(() => (out.textContent = "Done"));
const publish = send(window.sends ?? "publish");

const menu = (items) => (
  <Menu.Root>
    <Menu.Trigger>Actions</Menu.Trigger>
    <Menu.Portal><Menu.Content style={floating}>
      <Menu.Item onSelect={send("delete")}>Delete</Menu.Item>
      {items}
    </Menu.Content></Menu.Portal>
  </Menu.Root>
);
const item = <Menu.Item onSelect={publish}>Publish</Menu.Item>;
const button = <button onClick={publish}>Publish</button>;

const layouts = {
  plain: button,
  menu: menu(item),
  submenu: menu(
    <Menu.Sub>
      <Menu.SubTrigger>Visibility</Menu.SubTrigger>
      <Menu.Portal><Menu.SubContent style={floating}>{item}</Menu.SubContent></Menu.Portal>
    </Menu.Sub>,
  ),
  reversed: menu(<Menu.Item onSelect={publish}>Unpublish</Menu.Item>),
  tab: (
    <Tabs.Root defaultValue="Text">
      <Tabs.List>{["Text", "History", "Sharing"].map((name) => <Tabs.Trigger key={name} value={name}>{name}</Tabs.Trigger>)}</Tabs.List>
      <Tabs.Content value="Text">Once upon a time</Tabs.Content>
      <Tabs.Content value="History"><button onClick={send("revert")}>Revert</button></Tabs.Content>
      <Tabs.Content value="Sharing">{button}</Tabs.Content>
    </Tabs.Root>
  ),
  confirmation: (
    <Alert.Root>
      <Alert.Trigger>Publish</Alert.Trigger>
      <Alert.Portal><Alert.Overlay style={backdrop} /><Alert.Content style={centred}>
        <Alert.Title>Are you sure?</Alert.Title>
        <Alert.Description>Everyone will see it.</Alert.Description>
        <Alert.Cancel>Cancel</Alert.Cancel> <Alert.Action onClick={publish}>Continue</Alert.Action>
      </Alert.Content></Alert.Portal>
    </Alert.Root>
  ),
  cover: (
    <>
      {button}
      <Dialog.Root defaultOpen>
        <Dialog.Portal><Dialog.Overlay style={backdrop} /><Dialog.Content aria-describedby={undefined} style={centred}>
          <Dialog.Title>What is new</Dialog.Title>
          <button onClick={send("subscribe")}>Subscribe</button> <Dialog.Close>Close</Dialog.Close>
        </Dialog.Content></Dialog.Portal>
      </Dialog.Root>
    </>
  ),
};

const root = document.createElement("main");
out.before(root);
createRoot(root).render(<><h1>Post 7</h1>{layouts[window.layout]}</>);
