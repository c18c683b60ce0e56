import "./tests/form.js";
import "./tests/refusals.js";
import "./tests/reach.js";
import "./tests/installed.js";
import "./tests/trust.js";
import "./tests/self.js";
import "./tests/evaluation.js";
import "./tests/record.js";
