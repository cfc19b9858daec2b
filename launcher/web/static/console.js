// What every page loads.
import "./forms.js";
import "./live.js";
