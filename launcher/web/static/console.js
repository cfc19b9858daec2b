// What every page loads.
import "./forms.js";
import "./live.js";

localStorage.root = document.body.dataset.root; // The locked page reads this.
