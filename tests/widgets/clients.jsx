// One write by each of three client libraries. `what` says which handler it is for.
import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import axios from "axios";
import htmx from "htmx.org";

const done = () => (out.textContent = "Done");
const sha256 = async (text) => new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))).toHex();
const link = new PersistedQueryLink({ sha256 }).concat(new HttpLink({ uri: "/graphql" }));
const apollo = new ApolloClient({ link, cache: new InMemoryCache() });

window.clients = {
  axios: (what) => axios.postForm("/cards", { what, at: Date.now(), scan: new File(["é"], "a.txt") }).then(done),
  htmx: (what) => htmx.ajax("POST", "/cards", { values: { what }, target: "#out", swap: "none" }).then(done),
  // Both mutations have one name, so only the digest of their text tells them apart.
  apollo: (what) => apollo.mutate({ mutation: gql(`mutation Change { ${what}(id: 7) }`) }).then(done),
};
