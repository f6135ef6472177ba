// The browser's half of subjects.rs.

import { inTurn } from "./browser.mjs";
import { failures } from "./failures.mjs";
import { gates } from "./gates.mjs";
import { phone } from "./phone.mjs";

await inTurn(...gates, phone, ...failures);
