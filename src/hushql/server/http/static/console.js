// Signs in and out. Each session gets a desk of its own, which leaves the page with it. So a reply that comes late
// has nowhere to appear.

import { openDesk } from "./desk.js";
import { button, element, fill } from "./elements.js";
import { Session } from "./session.js";

const form = document.getElementById("sign-in"), token = document.getElementById("token");
const problem = document.getElementById("sign-in-problem");
let session = null;

function showSignIn(reason, retry) {
  form.hidden = false;
  fill(problem, reason ? element("p", {}, reason) : null, retry && element("p", {}, retry));
  (retry ?? token).focus();
}

async function signIn(kept) {
  session?.close();
  const own = (session = new Session(kept, showSignIn));
  await enter(own);
}

// Only a token that the server turns down is forgotten. After any other failure it can be tried again.
async function enter(own) {
  fill(problem);
  try {
    const [schema, budget] = await Promise.all([own.request("v1/schema?form=shown"), own.request("v1/budget")]);
    own.signal.throwIfAborted();
    own.keep();
    form.hidden = true;
    openDesk(own, schema, budget);
  } catch (failure) {
    if (!own.signal.aborted) showSignIn(failure.message, button("Try again", () => enter(own)));
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // A header can hold only these characters.
  signIn({ token: token.value.trim().replace(/[^!-~]/g, "?") });
  token.value = "";
});

const kept = Session.resumable();
if (kept) signIn(kept);
else showSignIn();
